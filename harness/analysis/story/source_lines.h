/* Look-ups in debug information that work for the output of gcc, clang and rustc alike. */
#ifndef GS_ANALYSIS_STORY_SOURCE_LINES_H
#define GS_ANALYSIS_STORY_SOURCE_LINES_H

#include <elfutils/libdwfl.h>
#include <stdbool.h>

/* Templates nest inlined calls a few dozen deep. The limit bounds our recursion in a damaged file. */
#define DEEPEST_SCOPE 128

/* The function, blocks and inlined calls that hold an address, outermost first. */
struct scopes {
    Dwarf_Die items[DEEPEST_SCOPE];
    size_t count;
};

/* The compilation unit whose code holds `address`, or NULL. The unit's own addresses are lower by `*bias`. */
Dwarf_Die *unit_at(Dwfl_Module *module, uint64_t address, Dwarf_Addr *bias);
/* `address` is one of the unit's own. */
void find_scopes(Dwarf_Die *unit, Dwarf_Addr address, struct scopes *scopes);

#endif

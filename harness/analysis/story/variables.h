/* Names for memory, from a library's symbols and debug information. */
#ifndef GS_ANALYSIS_STORY_VARIABLES_H
#define GS_ANALYSIS_STORY_VARIABLES_H

#include "analysis/story/symbols.h"

#include <elfutils/libdwfl.h>

/* "Type.field", if a variable of the function in that frame points to a structure that holds the memory, or
 * its source file has the structure of that Python type; else NULL. */
char *field_at(Dwfl_Module *module, const struct gs_dump_record *dump, const uint64_t registers[GS_REGISTERS],
               const struct wanted_memory *wanted);
/* "[3].key" or the like, for that offset in the global at `start`. NULL unless the global is an array or a
 * structure, and is defined in the source file of the code at `pc`. */
char *part_of_global(Dwfl_Module *module, uint64_t pc, uint64_t start, uint64_t offset);
/* The library in whose variables `address` lies, or NULL. */
Dwfl_Module *owner_of_global(Dwfl *dwfl, uint64_t address);

#endif

/* From the log to stacks with names: Python frames from their text, native ones through libdw. */
#ifndef GS_ANALYSIS_STORY_SYMBOLS_H
#define GS_ANALYSIS_STORY_SYMBOLS_H

#include "findings/frames.h"
#include "protocol/outcome.h"

/* `text` has a line for each frame, as the runtime writes them. */
struct frames parse_python_frames(const struct gs_channel *channel, gs_ref text);

struct symbols;
/* With `modules_only` no symbol table is read, which is much quicker. */
struct symbols *symbols_open(const struct gs_channel *channel, bool modules_only);
void symbols_close(struct symbols *symbols);
struct stack stack_of_dump(struct symbols *symbols, const struct gs_dump_record *dump);
/* `ref` is a stack record. */
struct stack stack_of_ref(struct symbols *symbols, gs_ref ref);
/* The symbol at `address`, even with `modules_only`; NULL if there is none. */
char *function_at(struct symbols *symbols, unsigned process, uint64_t address);
/* The file name of the library that holds `address`, or NULL. */
const char *module_at(struct symbols *symbols, unsigned process, uint64_t address);
/* Words for the variable of a library at `address` in the first process, or NULL if there is none. `pc` is
 * that of code which uses it, or 0. */
char *global_at(struct symbols *symbols, uint64_t address, uint64_t pc, bool *has_symbol);
struct wanted_memory {
    uint64_t address;
    const char *python_type; /* of the object that holds it, or "" */
    uint64_t offset;         /* in that object */
};
/* "Type.field" for memory that one of the thread's innermost functions has a typed pointer to, or NULL. */
char *field_in_reach(struct symbols *symbols, const struct gs_dump_record *dump, struct wanted_memory wanted);
/* Removes the innermost frame if it is only the linker's stub for a call into another library. */
void drop_stub_frame(struct symbols *symbols, struct frames *frames);

#endif

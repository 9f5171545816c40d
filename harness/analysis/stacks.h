/* Stacks with names: Python frames from the log's text, native ones through libdw. */
#ifndef GS_ANALYSIS_STACKS_H
#define GS_ANALYSIS_STACKS_H

#include "analysis/outcome.h"

struct frame {
    char *function; /* NULL for a native frame with no symbol */
    char *file;     /* NULL without debug information */
    int line;
    char *module; /* the library's file name; NULL for a Python frame */
    uint64_t offset;
    uint64_t address; /* of a native frame, in its process */
    bool own;         /* of a Python frame: it is in the program's own code */
};

/* Innermost first. */
struct frames {
    struct frame *items;
    size_t count;
};

struct stack {
    struct frames python, native;
};

/* frames.c */
struct frames parse_python_frames(const struct gs_channel *channel, gs_ref text);
struct stack stack_copy(const struct stack *stack);
void stack_free(struct stack *stack);
/* The innermost frame of the program's own code, as against the standard library, the interpreter and the
 * C and C++ libraries; NULL if there is none. */
const struct frame *own_frame(const struct frames *frames);
bool is_own_frame(const struct frame *frame);
/* How many frames from the top of a native stack come before the first that runs Python code. */
size_t count_above_python(const struct frames *native);
bool is_interpreter_module(const char *module);
bool is_system_module(const char *module);
bool has_function(const struct frames *frames, const char *part_of_name);
/* "file.py:12 in f", or "f (file.cpp:34)". */
char *describe_frame(const struct frame *frame);
/* Where a stack is, in one short line; "" if that is unknown. */
char *describe_place(const struct stack *stack);
/* A library's name without what differs between machines: "_cl" for "_cl.cpython-311-x86_64-linux-gnu.so". */
char *portable_module_name(const char *module);

/* symbols.c */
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

#endif

/* Stacks with names, and how they are written for a reader. */
#ifndef GS_FINDINGS_FRAMES_H
#define GS_FINDINGS_FRAMES_H

#include "common/util.h"

struct frame {
    char *function; /* NULL for a native frame with no symbol */
    char *file;     /* NULL without debug information */
    int line;
    char *module; /* the library's file name; NULL for a Python frame */
    uint64_t offset;
    uint64_t address; /* of a native frame, in its process */
    bool own;         /* it is in the program's own code */
};

/* Innermost first. */
struct frames {
    struct frame *items;
    size_t count;
};

struct stack {
    struct frames python, native;
};

struct stack stack_copy(const struct stack *stack);
void stack_free(struct stack *stack);
/* The innermost frame of the program's own code, as against the standard library, the interpreter and the
 * C and C++ libraries; NULL if there is none. */
const struct frame *own_frame(const struct frames *frames);
/* How many frames from the top of a native stack come before the first that runs Python code. */
size_t count_above_python(const struct frames *native);
/* The innermost native frame of the program's own that the innermost Python code has called, or NULL. */
const struct frame *extension_frame(const struct stack *stack);
/* Counted from the outermost: the innermost frame that spans two moments of one thread; or 0. */
size_t spanning_depth(const struct frames *a, const struct frames *b);
bool is_interpreter_module(const char *module);
bool is_system_module(const char *module);
bool has_function(const struct frames *frames, const char *part_of_name);
char *short_function_name(const char *symbol);
/* "file.py:12", or for a native frame with no line its offset in its library. */
char *describe_line(const struct frame *frame);
/* "file.py:12 in f", or "f (file.cpp:34)". */
char *describe_frame(const struct frame *frame);
/* Where a stack is, in one short line; "" if that is unknown. */
char *describe_place(const struct stack *stack);
/* A library's name without what differs between machines: "_cl" for "_cl.cpython-311-x86_64-linux-gnu.so". */
char *portable_module_name(const char *module);

#endif

/* Which frames matter to a reader, and how they are written. */
#include "findings/frames.h"
#include "protocol/glibc.h"

#include <stdlib.h>
#include <string.h>

#define LONGEST_NAME 70 /* characters of a function's name; a C++ name can fill many lines */

static struct frames frames_copy(const struct frames *frames) {
    struct frames copy = {0};
    for (const struct frame *frame = frames->items; frame < frames->items + frames->count; frame++)
        *APPEND(copy.items, copy.count) = (struct frame){copy_text(frame->function),
                                                         copy_text(frame->file),
                                                         frame->line,
                                                         copy_text(frame->module),
                                                         frame->offset,
                                                         frame->address,
                                                         frame->own};
    return copy;
}

struct stack stack_copy(const struct stack *stack) {
    return (struct stack){frames_copy(&stack->python), frames_copy(&stack->native)};
}

static void frames_free(struct frames *frames) {
    for (size_t i = 0; i < frames->count; i++) {
        free(frames->items[i].function);
        free(frames->items[i].file);
        free(frames->items[i].module);
    }
    free(frames->items);
    *frames = (struct frames){0};
}

void stack_free(struct stack *stack) {
    frames_free(&stack->python);
    frames_free(&stack->native);
}

bool is_interpreter_module(const char *module) {
    return starts_with(module, "libpython") || (starts_with(module, "python") && !strstr(module, ".so")) ||
           starts_with(module, "gilstress-host");
}

bool is_system_module(const char *module) {
    static const char *const prefixes[] = {"libstdc++", "libgcc_s",     "libffi", "_ctypes.",
                                           "libasan",   "libgilstress", "?"};
    if (gs_is_libc(module) || gs_is_loader(module) || gs_is_glibc_library(module, "libm"))
        return true;
    for (size_t i = 0; i < LENGTH(prefixes); i++)
        if (starts_with(module, prefixes[i]))
            return true;
    return false;
}

const struct frame *own_frame(const struct frames *frames) {
    for (size_t i = 0; i < frames->count; i++)
        if (frames->items[i].own)
            return &frames->items[i];
    return NULL;
}

static bool is_same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

size_t spanning_depth(const struct frames *a, const struct frames *b) {
    size_t depth = 0;
    while (depth < a->count && depth < b->count) {
        const struct frame *x = &a->items[a->count - 1 - depth], *y = &b->items[b->count - 1 - depth];
        if (!is_same_text(x->function, y->function) ||
            !is_same_text(x->module ? x->module : x->file, y->module ? y->module : y->file))
            break;
        depth++;
        if (x->line != y->line || (!x->line && x->offset != y->offset))
            break;
    }
    return depth;
}

bool has_function(const struct frames *frames, const char *part_of_name) {
    for (size_t i = 0; i < frames->count; i++)
        if (frames->items[i].function && strstr(frames->items[i].function, part_of_name))
            return true;
    return false;
}

/* A package's __init__.py and __main__.py keep their folder. */
static char *short_file_name(const char *path) {
    const char *name = base_name(path);
    if (name > path && starts_with(name, "__"))
        for (name--; name > path && name[-1] != '/';)
            name--;
    return copy_text(name);
}

/* Cython calls a function __pyx_pf_4h5py_8_objects_8ObjectID_2close: a prefix, each scope after its length,
 * and the name after a serial number. Returns NULL for any other symbol. */
static char *plain_cython_name(const char *symbol) {
    const char *rest = starts_with(symbol, "__pyx_") ? strpbrk(symbol, "123456789") : NULL;
    char *name = NULL;
    if (!rest || rest[-1] != '_')
        return NULL;
    for (;;) {
        char *start;
        size_t length = strtoul(rest, &start, 10);
        bool is_scope =
            length && length + 1 < strlen(start) && start[length] == '_' && !starts_with(start, "__");
        extend(&name, "%.*s%s", (int)(is_scope ? length : strlen(start)), start, is_scope ? "." : "");
        if (!is_scope)
            return name;
        rest = start + length + 1;
    }
}

/* A C++ name without the arguments of its templates and its parameters. */
static char *plain_cpp_name(const char *symbol) {
    char *name = copy_text(symbol), *out = name;
    int depth = 0;
    for (const char *c = symbol; *c; c++) {
        if (!depth && starts_with(c, "operator")) {
            out = stpncpy(out, c, strlen("operator") + strspn(c + strlen("operator"), "<>=-"));
            c += strlen("operator") + strspn(c + strlen("operator"), "<>=-") - 1;
            continue;
        }
        /* Rust begins a method's name with its type in angle brackets. */
        depth += (*c == '<' && c > symbol) || *c == '(';
        if (!depth)
            *out++ = *c;
        depth -= depth && (*c == '>' || *c == ')');
    }
    *out = 0;
    return name;
}

/* The end of a long name says most. */
char *short_function_name(const char *symbol) {
    AUTO_FREE char *name = plain_cython_name(symbol);
    if (!name)
        name = strlen(symbol) > LONGEST_NAME ? plain_cpp_name(symbol) : copy_text(symbol);
    size_t length = strlen(name);
    return length > LONGEST_NAME ? format("...%s", name + length - LONGEST_NAME) : copy_text(name);
}

char *describe_line(const struct frame *frame) {
    AUTO_FREE char *file = frame->file ? short_file_name(frame->file) : NULL;
    return file ? format("%s:%d", file, frame->line) : format("%s+0x%lx", frame->module, frame->offset);
}

char *describe_frame(const struct frame *frame) {
    AUTO_FREE char *file = frame->file ? short_file_name(frame->file) : NULL;
    if (!frame->module)
        return format("%s:%d in %s", file, frame->line, frame->function);
    if (!frame->function)
        return format("%s+0x%lx", frame->module, frame->offset);
    AUTO_FREE char *function = short_function_name(frame->function);
    return file ? format("%s (%s:%d)", function, file, frame->line)
                : format("%s (%s)", function, frame->module);
}

size_t count_above_python(const struct frames *native) {
    size_t count = 0;
    while (count < native->count &&
           !has_function(&(struct frames){&native->items[count], 1}, "_PyEval_EvalFrame"))
        count++;
    return count;
}

const struct frame *extension_frame(const struct stack *stack) {
    return own_frame(&(struct frames){stack->native.items, count_above_python(&stack->native)});
}

char *describe_place(const struct stack *stack) {
    const struct frame *own = own_frame(&stack->python), *innermost = stack->python.items;
    const struct frame *parts[3] = {extension_frame(stack), innermost, own == innermost ? NULL : own};
    char *place = copy_text("");
    for (size_t i = 0; i < 3; i++) {
        AUTO_FREE char *part = parts[i] ? describe_frame(parts[i]) : NULL;
        if (part)
            extend(&place, "%s%s", *place ? " < " : "", part);
    }
    return place;
}

char *portable_module_name(const char *module) {
    if (is_interpreter_module(module))
        return copy_text("python");
    return format("%.*s", (int)strcspn(module, ".-"), module);
}

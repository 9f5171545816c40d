/* Which frames matter to a reader, and how they are written. */
#include "findings/frames.h"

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
    static const char *const prefixes[] = {"libc.so", "ld-linux", "libstdc++", "libgcc_s",     "libm.so",
                                           "libffi",  "_ctypes.", "libasan",   "libgilstress", "?"};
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

bool has_function(const struct frames *frames, const char *part_of_name) {
    for (size_t i = 0; i < frames->count; i++)
        if (frames->items[i].function && strstr(frames->items[i].function, part_of_name))
            return true;
    return false;
}

char *describe_frame(const struct frame *frame) {
    if (!frame->module)
        return format("%s:%d in %s", base_name(frame->file), frame->line, frame->function);
    if (!frame->function)
        return format("%s+0x%lx", frame->module, frame->offset);
    const char *more = strlen(frame->function) > LONGEST_NAME ? "..." : "";
    if (!frame->file)
        return format("%.*s%s (%s)", LONGEST_NAME, frame->function, more, frame->module);
    return format("%.*s%s (%s:%d)", LONGEST_NAME, frame->function, more, base_name(frame->file), frame->line);
}

size_t count_above_python(const struct frames *native) {
    size_t count = 0;
    while (count < native->count &&
           !has_function(&(struct frames){&native->items[count], 1}, "_PyEval_EvalFrame"))
        count++;
    return count;
}

char *describe_place(const struct stack *stack) {
    struct frames top = {stack->native.items, count_above_python(&stack->native)};
    const struct frame *own = own_frame(&stack->python), *innermost = stack->python.items;
    const struct frame *parts[3] = {own_frame(&top), innermost, own == innermost ? NULL : own};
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

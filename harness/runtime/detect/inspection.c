/* Ends a run at a stop, and logs what a report needs in order to describe the access that comes next. */
#include "runtime/detect/detect.h"

#define STACK_WORDS 2048 /* that are searched for objects; the call from Python is seldom further up */
#define MOST_FIELDS 16
#define LARGEST_BLOCK (1 << 20)

struct owner {
    const uintptr_t *stack;
    uintptr_t memory, pointer;
    const void *object;
    const char *type;
};

/* Takes the object if one of its own fields points nearer below the memory than any so far. */
static void examine(void *data) {
    struct owner *owner = data;
    const uintptr_t *object = (const void *)*owner->stack;
    if (*owner->stack % (2 * sizeof *object) || *owner->stack < LARGEST_BLOCK ||
        *owner->stack >> GS_ADDRESS_BITS)
        return;
    for (size_t i = 0, offset; i < MOST_FIELDS; i++) {
        if (object[i] > owner->memory || object[i] <= owner->pointer)
            continue;
        const char *type = gs_type_name_around(&object[i], &offset);
        if (type && offset == i * sizeof *object)
            *owner = (struct owner){owner->stack, owner->memory, object[i], object, type};
    }
}

static void log_owner(struct gs_inspection_record *record, const ucontext_t *context) {
    struct gs_context registers = {0};
    char name[200];
    if (!context || record->memory < LARGEST_BLOCK)
        return;
    gs_context_from_signal(&registers, context);
    struct owner owner = {(const void *)registers.registers[GS_REGISTER_SP], record->memory,
                          record->memory - LARGEST_BLOCK, NULL, NULL};
    for (size_t i = 0; i < STACK_WORDS; i++, owner.stack++)
        gs_try(examine, &owner);
    if (!owner.object)
        return;
    gs_python_find_global(owner.object, name, sizeof name);
    record->owner_type = gs_log_text(owner.type);
    record->owner_name = gs_log_text(name);
    record->owner_pointer = owner.pointer;
}

void gs_inspect(const ucontext_t *context, const void *memory) {
    size_t offset = 0;
    gs_capture(context);
    const char *type = gs_type_name_around(memory, &offset);
    gs_ref text = type ? gs_log_text(type) : 0;
    struct gs_inspection_record *record = gs_log_add(GS_REC_INSPECTION, sizeof *record);
    if (record)
        *record = (struct gs_inspection_record){.head = record->head,
                                                .thread = gs_self->id,
                                                .type = text,
                                                .memory = (uintptr_t)memory,
                                                .offset = offset};
    if (record && !type)
        log_owner(record, context);
    gs_exit_now(0);
}

#include "analysis/inspection.h"

#include "analysis/story/story.h"

#include <stdlib.h>

static void offer(struct memory_name *what, struct memory_name name) {
    bool is_better = name.text && name.quality > what->quality;
    free(is_better ? what->text : name.text);
    if (is_better)
        *what = name;
}

static char *describe_owned_block(const struct failed_run *run, const struct gs_inspection_record *inspection,
                                  const struct suspect *suspect) {
    AUTO_FREE char *type = printable(log_text(run->channel, inspection->owner_type));
    AUTO_FREE char *name = printable(log_text(run->channel, inspection->owner_name));
    return format("a block of %lu bytes of %s %s%s%s", suspect->block_size, *name ? "the" : "a", type,
                  *name ? " " : "", name);
}

static void name_memory(struct failed_run *run, const struct gs_inspection_record *inspection,
                        const struct suspect *suspect, const struct suspect_access *access,
                        struct memory_name *what) {
    /* The address is from an earlier run, and holds only if the libraries were loaded at the same places. */
    if (access->is_indirect && run->dump->registers[GS_REGISTER_PC] != access->at.address)
        return;
    bool has_symbol;
    char *global = global_at(run->symbols, access->is_indirect ? suspect->address : inspection->memory,
                             run->dump->registers[GS_REGISTER_PC], &has_symbol);
    offer(what, (struct memory_name){global, has_symbol ? NAMED_EXACTLY : NAMED_BY_LIBRARY});
    if (access->is_indirect)
        return;
    AUTO_FREE char *type = printable(log_text(run->channel, inspection->type));
    AUTO_FREE char *field = field_in_reach(
        run->symbols, run->dump, (struct wanted_memory){inspection->memory, type, inspection->offset});
    if (field)
        offer(what, (struct memory_name){*type ? format("%s of a %s", field, type) : copy_text(field),
                                         NAMED_EXACTLY});
    else if (*type)
        offer(what,
              (struct memory_name){format("offset %lu of a %s", inspection->offset, type), NAMED_BY_OBJECT});
    else if (inspection->owner_type && suspect->block_size &&
             inspection->memory - inspection->owner_pointer == suspect->offset_in_block)
        offer(what, (struct memory_name){describe_owned_block(run, inspection, suspect), NAMED_BY_OBJECT});
}

/* describe_place() leaves out the interpreter's frames, but a race inside the interpreter needs its
 * function's name. */
static char *place_of_access(const struct stack *stack) {
    AUTO_FREE char *place = describe_place(stack);
    AUTO_FREE char *first =
        stack->native.count && !extension_frame(stack) ? describe_frame(stack->native.items) : NULL;
    return format("%s%s%s", first ? first : "", first && *place ? " < " : "", place);
}

static struct failed_run open_run(const struct outcome *outcome,
                                  const struct gs_inspection_record *inspection) {
    return (struct failed_run){.outcome = outcome,
                               .channel = outcome->channel,
                               .dump = inspection ? log_dump_of(outcome->channel, inspection->thread) : NULL,
                               .symbols = symbols_open(outcome->channel, false)};
}

struct access_view view_allocation(const struct outcome *outcome, const struct suspect *suspect) {
    const struct gs_inspection_record *inspection = log_next(outcome->channel, NULL, GS_REC_INSPECTION);
    struct failed_run run = open_run(outcome, inspection);
    struct access_view view = {0};
    if (inspection && run.dump && suspect->address - inspection->memory < suspect->block_size) {
        view = (struct access_view){VIEW_ALLOCATE, thread_name(&run, inspection->thread), NULL,
                                    stack_of_dump(run.symbols, run.dump), NULL};
        view.where = describe_place(&view.stack);
    }
    symbols_close(run.symbols);
    return view;
}

struct access_view view_access(const struct outcome *outcome, const struct suspect *suspect,
                               const struct suspect_access *access, struct memory_name *what) {
    static const enum access_view_kind kinds[] = {
        [ACCESS_READ] = VIEW_READ, [ACCESS_WRITE] = VIEW_WRITE, [ACCESS_FREE] = VIEW_FREE};
    const struct gs_inspection_record *inspection = log_next(outcome->channel, NULL, GS_REC_INSPECTION);
    struct failed_run run = open_run(outcome, inspection);
    struct access_view view = {.kind = kinds[access->kind], .thread = thread_name(&run, access->at.thread)};
    const struct gs_instruction *instruction = &access->at.instruction;
    if (inspection && run.dump) {
        view.stack = stack_of_dump(run.symbols, run.dump);
        drop_stub_frame(run.symbols, &view.stack.native);
        view.where = place_of_access(&view.stack);
        if (what)
            name_memory(&run, inspection, suspect, access, what);
    } else {
        AUTO_FREE char *library = printable(instruction->library.file);
        view.where = instruction->offset ? format("%s+0x%lx", library, instruction->offset)
                                         : copy_text("an unknown place");
    }
    symbols_close(run.symbols);
    return view;
}

static const struct access_view *own_view(const struct finding *finding, const struct verified_edge *edge) {
    return &finding->conflicts[edge->conflict].accesses[edge->side == AFTER_PREEMPTION];
}

static enum race_kind kind_of(const struct verified_edge *best, const struct verified_edge *opposite) {
    const struct suspect *suspect = &best->suspect;
    if (suspect->own.kind == ACCESS_FREE || suspect->other.kind == ACCESS_FREE)
        return RACE_FREED_IN_USE;
    if (suspect->own.before.when == GS_STOP_SPLIT)
        return RACE_LOST_UPDATE;
    if (!opposite || opposite->suspect.address != suspect->address)
        return RACE_OTHER;
    const struct suspect *start = best->side == BEFORE_PREEMPTION ? suspect : &opposite->suspect;
    const struct suspect *end = start == suspect ? &opposite->suspect : suspect;
    return start->own.kind == ACCESS_READ && end->own.kind == ACCESS_WRITE ? RACE_LOST_UPDATE : RACE_OTHER;
}

/* The library whose code has the race, if it is an installed one. */
static char *library_at(const struct access_view *access) {
    const struct frame *frame = extension_frame(&access->stack);
    if (!frame)
        return copy_text("the interpreter");
    return frame->file ? NULL : portable_module_name(frame->module);
}

void blame_conflict(struct finding *finding, const struct verified_edge *best,
                    const struct verified_edge *opposite) {
    const struct conflict_view *conflict = finding->conflicts;
    const struct access_view *first = &conflict->accesses[0], *second = &conflict->accesses[1];
    finding->race.kind = kind_of(best, opposite);
    if (opposite) {
        const struct access_view *a = own_view(finding, best), *b = own_view(finding, opposite);
        bool is_start = best->side == BEFORE_PREEMPTION;
        finding->race.window =
            lift_window(a->thread, &(is_start ? a : b)->stack.native, &(is_start ? b : a)->stack.native);
    }
    AUTO_FREE char *library = library_at(first);
    AUTO_FREE char *facts =
        format("%s %s %s, and %s %s it%s. With %s, the run passes.", first->thread, access_verbs[first->kind],
               conflict->what, second->thread, access_verbs[second->kind],
               best->suspect.is_unguarded ? " with no lock in common" : "",
               best->suspect.own.before.when == GS_STOP_SPLIT
                   ? "no switch between the load and the store of that one instruction"
                   : "those two accesses in the other order");
    set_cause_of_race(finding, facts, library);
}

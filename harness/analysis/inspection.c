#include "analysis/inspection.h"

#include "analysis/story/story.h"

#include <stdlib.h>

static void offer(struct memory_name *what, struct memory_name name) {
    bool is_better = name.text && name.quality > what->quality;
    free(is_better ? what->text : name.text);
    if (is_better)
        *what = name;
}

static void name_memory(struct failed_run *run, const struct gs_inspection_record *inspection,
                        const struct suspect *suspect, const struct suspect_access *access,
                        struct memory_name *what) {
    /* The observed run's address is of use only if the libraries lie where they lay then. */
    if (access->is_indirect && run->dump->registers[GS_REGISTER_PC] != access->at.address)
        return;
    bool has_symbol;
    char *global =
        global_at(run->symbols, access->is_indirect ? suspect->address : inspection->memory, &has_symbol);
    offer(what, (struct memory_name){global, has_symbol ? NAMED_EXACTLY : NAMED_BY_LIBRARY});
    if (access->is_indirect)
        return;
    AUTO_FREE char *field = field_in_reach(run->symbols, run->dump, inspection->memory);
    AUTO_FREE char *type = printable(log_text(run->channel, inspection->type));
    if (field)
        offer(what, (struct memory_name){*type ? format("%s of a %s", field, type) : copy_text(field),
                                         NAMED_EXACTLY});
    else if (*type)
        offer(what,
              (struct memory_name){format("offset %lu of a %s", inspection->offset, type), NAMED_BY_OBJECT});
}

/* A stack names only the program's own frames, but here the interpreter's function is the news. */
static char *place_of_access(const struct stack *stack) {
    struct frames top = {stack->native.items, count_above_python(&stack->native)};
    AUTO_FREE char *place = describe_place(stack);
    AUTO_FREE char *first =
        stack->native.count && !own_frame(&top) ? describe_frame(stack->native.items) : NULL;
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
                                    stack_of_dump(run.symbols, run.dump)};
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

void blame_conflict(struct finding *finding, const struct suspect *suspect) {
    const struct conflict_view *conflict = finding->conflicts;
    const struct access_view *first = &conflict->accesses[0], *second = &conflict->accesses[1];
    char *cause = format("%s %s %s, and %s %s it%s. With %s, the run passes.", first->thread,
                         access_verbs[first->kind], conflict->what, second->thread,
                         access_verbs[second->kind], suspect->is_unguarded ? " with no lock in common" : "",
                         suspect->own.before.when == GS_STOP_SPLIT
                             ? "no switch between the load and the store of that one instruction"
                             : "those two accesses in the other order");
    /* What a detector has seen for itself still holds. */
    if (finding->cause && finding->kind <= GS_FAIL_DEADLOCK)
        extend(&cause, " %s", finding->cause);
    else
        extend(&cause, " Hold one lock over each thread's whole use of it, or give each thread its own.");
    free(finding->cause);
    finding->cause = cause;
}

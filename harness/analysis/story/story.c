/* Helpers that the stories of all kinds of failure share. */
#include "analysis/story/story.h"
#include "protocol/names.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define MOST_THREADS_SHOWN 8 /* with their stacks; more would bury the cause */

char *thread_name(struct failed_run *run, uint32_t thread) {
    const struct gs_thread_record *record, *first = NULL;
    const char *name = "";
    FOR_EACH_RECORD (record, run->channel, GS_REC_THREAD) {
        if (record->id != thread)
            continue;
        first = first ? first : record;
        name = *name ? name : record->name;
    }
    if (!first)
        return copy_text("an unknown thread");
    if (*name && !first->head.process)
        return printable(name);
    if (*name)
        return format("%s (%s)", name, first->path);
    const char *module = module_at(run->symbols, first->head.process, first->entry);
    bool foreign = module && !starts_with(module, "libgilstress");
    AUTO_FREE char *short_name = portable_module_name(foreign ? module : "native");
    return format("%s thread %s", strcmp(short_name, "libstdc++") ? short_name : "C++", first->path);
}

uint64_t order_of(const struct failed_run *run, const void *record) {
    return (const unsigned char *)record - run->channel->log;
}

void tell(struct failed_run *run, uint64_t order, uint32_t thread, const struct stack *stack,
          const char *action, ...) {
    struct story_line *line = APPEND(run->finding.story, run->finding.story_count);
    va_list arguments;
    va_start(arguments, action);
    line->action = format_list(action, arguments);
    va_end(arguments);
    line->order = order;
    line->thread = thread_name(run, thread);
    line->place = stack ? describe_place(stack) : copy_text("");
    if (!run->keeps_stacks)
        return;
    const struct gs_event_record *event;
    line->thread_id = thread;
    stack = !stack && order == AT_THE_END && thread == run->failure->thread ? &run->stack : stack;
    line->stack = stack ? stack_copy(stack) : (struct stack){0};
    FOR_EACH_RECORD (event, run->channel, GS_REC_EVENT)
        if (event->thread == thread && order_of(run, event) <= order)
            line->after = *event;
}

void tell_at(struct failed_run *run, uint64_t order, uint32_t thread, gs_ref ref, const char *action) {
    struct stack stack = stack_of_ref(run->symbols, ref);
    tell(run, order, thread, &stack, "%s", action);
    stack_free(&stack);
}

char *place_of_ref(struct failed_run *run, gs_ref ref) {
    struct stack stack = stack_of_ref(run->symbols, ref);
    char *place = describe_place(&stack);
    stack_free(&stack);
    return place;
}

const struct gs_event_record *last_event(const struct failed_run *run, uint32_t what, uint32_t thread,
                                         uint64_t object) {
    const struct gs_event_record *event, *last = NULL;
    FOR_EACH_RECORD (event, run->channel, GS_REC_EVENT)
        if (event->what == what && (!thread || event->thread == thread) &&
            (!object || event->object == object))
            last = event;
    return last;
}

void show_thread(struct failed_run *run, uint32_t thread) {
    struct finding *finding = &run->finding;
    const struct gs_dump_record *dump = log_dump_of(run->channel, thread);
    bool raised = thread == run->failure->thread && run->failure->stack;
    if ((!dump && !raised) || finding->thread_count == MOST_THREADS_SHOWN)
        return;
    AUTO_FREE char *name = thread_name(run, thread);
    for (size_t i = 0; i < finding->thread_count; i++)
        if (finding->threads[i].id == thread)
            return;
    struct thread_view *view = APPEND(finding->threads, finding->thread_count);
    view->id = thread;
    view->name = copy_text(name);
    view->stack =
        raised ? stack_of_ref(run->symbols, run->failure->stack) : stack_of_dump(run->symbols, dump);
    if (raised)
        view->state = copy_text("raised the exception");
    else if (dump->wait != GS_WAIT_NONE && dump->wait != GS_WAIT_STALL)
        view->state = format("waits for %s", gs_wait_names[dump->wait]);
    else
        view->state = copy_text(thread == run->failure->thread ? "running" : "preempted");
    if (!raised && dump->holds_gil)
        extend(&view->state, ", holds the GIL");
    if (!raised && dump->collecting)
        extend(&view->state, ", in a collection");
}

uint32_t thread_that_knows(const struct failed_run *run, uint64_t address, uint32_t except) {
    const struct gs_dump_record *dump;
    uint32_t found = 0;
    FOR_EACH_RECORD (dump, run->channel, GS_REC_DUMP) {
        bool knows = memmem(dump->registers, sizeof dump->registers, &address, sizeof address) ||
                     memmem(dump->stack, dump->stack_size, &address, sizeof address);
        if (!knows || dump->thread == except || dump->object == address)
            continue;
        if (found)
            return 0;
        found = dump->thread;
    }
    return found;
}

const char *during_phase(const struct failed_run *run) {
    static const char *const phrases[] = {" during import", "", " during Py_Finalize", " during exit()"};
    return phrases[run->finding.phase];
}

void sign(struct failed_run *run, const char *first, const char *second, const char *third) {
    const char *parts[] = {first, second, third};
    AUTO_FREE char *signature = copy_text(gs_failure_names[run->finding.kind]);
    for (size_t i = 0; i < LENGTH(parts); i++)
        if (parts[i] && *parts[i])
            extend(&signature, ":%s", parts[i]);
    for (char *c = signature; *c; c++)
        *c = strchr(" \t\n<>#", *c) ? '_' : *c;
    run->finding.signature = printable(signature);
}

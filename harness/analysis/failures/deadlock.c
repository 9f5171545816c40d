/* Deadlocks and hangs. */
#include "analysis/failures/failures.h"
#include "analysis/story/waits.h"
#include "protocol/names.h"

#include <stdlib.h>
#include <string.h>

#define MOST_TOLD 8 /* threads in one story; more would bury the cause */

/* With no cycle, the threads that matter are those in the program's own code, and those that hold or want the
 * GIL. */
static bool matters(const struct wait_graph *graph, const struct waiter *waiter) {
    if (graph->culprits)
        return waiter->culprit;
    return waiter->dump->is_spinning || waiter->is_handed || own_frame(&waiter->python) ||
           waiter->dump->holds_gil || waiter->kind == GS_WAIT_GIL;
}

static char *name_waiters(const struct wait_graph *graph) {
    struct strings parts = {0};
    for (const struct waiter *waiter = graph->waiters; waiter < graph->waiters + graph->count; waiter++) {
        const struct frame *frame = own_frame(&waiter->python);
        const char *part = graph->culprits && waiter->kind == GS_WAIT_GIL ? "GIL"
                           : frame                                        ? frame->function
                                                                          : NULL;
        if (part && is_part_of_deadlock(graph, waiter) && !strings_contain(&parts, part))
            strings_add(&parts, "%s", part);
    }
    strings_sort(&parts);
    char *text = strings_join(&parts, "+");
    strings_free(&parts);
    return text;
}

static char *describe_limit(const struct outcome *outcome) {
    if (outcome->ending == ENDED_OUTPUT_LIMIT)
        return format("the program was stopped at the limit of %g MB of output", outcome->limit);
    if (outcome->ending == ENDED_MEMORY_LIMIT)
        return format("the program was stopped at the limit of %g MB of memory (--max-memory)",
                      outcome->limit);
    return format("the program had not ended after %.3g s (--timeout)", outcome->limit);
}

/* Whether each thread on the cycle is in a process of its own. */
static bool spans_processes(const struct wait_graph *graph) {
    for (const struct waiter *waiter = graph->waiters; waiter < graph->waiters + graph->count; waiter++)
        if (waiter->culprit && (!blocker_of(graph, waiter) ||
                                blocker_of(graph, waiter)->dump->head.process == waiter->dump->head.process))
            return false;
    return graph->culprits > 1;
}

static char *describe_deadlock(struct failed_run *run, const struct wait_graph *graph) {
    const struct waiter *first = culprit_waiting_for(graph, GS_WAIT_NONE);
    char *text =
        format("deadlock%s%s: ",
               first && first->dump->head.process && !spans_processes(graph) ? " in a child process" : "",
               during_phase(run));
    if (!first)
        extend(&text, spinner_of(graph) ? "a loop waits for something that no thread can ever do"
                                        : "no thread can wake");
    else if (first->dump->owner_gone)
        extend(&text, "%s is held by a thread that is gone", gs_wait_names[first->kind]);
    else if (graph->culprits == 1)
        extend(&text, "%s waits for a lock that its own thread holds",
               first->dump->collecting ? "a finalizer" : "the code");
    else
        extend(&text, "%zu %s wait for each other%s", graph->culprits,
               spans_processes(graph) ? "processes" : "threads",
               culprit_waiting_for(graph, GS_WAIT_GIL) ? ", one of them for the GIL" : "");
    return text;
}

void name_wait(struct failed_run *run) {
    struct wait_graph graph = wait_graph_for_signature(run);
    struct finding *finding = &run->finding;
    enum ending ending = run->outcome->ending;
    bool at_size_limit = ending == ENDED_OUTPUT_LIMIT || ending == ENDED_MEMORY_LIMIT;
    AUTO_FREE char *parts = name_waiters(&graph);
    if (ending == ENDED_STUCK || (graph.culprits && !at_size_limit))
        finding->kind = GS_FAIL_DEADLOCK;

    if (finding->kind == GS_FAIL_HANG) {
        sign(run,
             ending == ENDED_OUTPUT_LIMIT   ? "output"
             : ending == ENDED_MEMORY_LIMIT ? "memory"
                                            : "",
             NULL, NULL);
        finding->headline = describe_limit(run->outcome);
    } else {
        sign(run, parts, NULL, NULL);
        finding->is_endless = spinner_of(&graph) != NULL;
        finding->former_signature = finding->is_endless ? copy_text(gs_failure_names[GS_FAIL_HANG]) : NULL;
        finding->headline = describe_deadlock(run, &graph);
    }
    wait_graph_free(&graph);
}

/* The event at which the owner took the lock that `waiter` wants. For a lock that a child inherited, events
 * after the fork are passed over, since the owner may have taken the lock again in the parent. */
static const struct gs_event_record *taking_of(const struct failed_run *run, const struct waiter *waiter) {
    const struct gs_event_record *event, *taking = NULL;
    FOR_EACH_RECORD (event, run->channel, GS_REC_EVENT) {
        if (event->what == GS_MARK_ACQUIRED && event->thread == waiter->owner &&
            event->object == waiter->dump->object)
            taking = event;
        if (taking && event->what == GS_MARK_FORK && waiter->dump->owner_gone && waiter->dump->head.process)
            break;
    }
    return taking;
}

static void tell_waiter(struct failed_run *run, const struct wait_graph *graph, const struct waiter *waiter) {
    const struct gs_dump_record *dump = waiter->dump;
    AUTO_FREE char *lock = describe_lock(run, graph, waiter);
    AUTO_FREE char *owner = waiter->owner ? thread_name(run, waiter->owner) : NULL;
    AUTO_FREE char *action = NULL;
    const struct gs_event_record *taken = taking_of(run, waiter);
    const struct gs_event_record *collection = last_event(run, GS_MARK_GC_START, dump->thread, 0);
    const struct gs_event_record *fork = last_event(run, GS_MARK_FORK, 0, 0);
    if (owner && taken && !waits_for_end(waiter)) {
        AUTO_FREE char *takes = format("takes %s", lock);
        tell_at(run, order_of(run, taken), waiter->owner, taken->stack, takes);
    }
    if (dump->collecting && collection)
        tell_at(run, order_of(run, collection), dump->thread, collection->stack,
                "starts a collection, which runs a finalizer");
    if (dump->owner_gone && dump->head.process && fork)
        tell_at(run, order_of(run, fork), fork->thread, fork->stack, "forks");

    if (dump->holds_gil)
        extend(&action, "holds the GIL and ");
    if (dump->is_spinning)
        extend(&action, "goes round a loop that changes nothing");
    else if (waiter->kind == GS_WAIT_NONE)
        extend(&action, "is running");
    else if (waits_for_end(waiter) && owner)
        extend(&action, "waits for the end of %s", owner);
    else if (taken && lock_number(graph, waiter))
        extend(&action, "waits for lock %u", lock_number(graph, waiter));
    else
        extend(&action, "waits%s for %s", waiter->for_good && !owner ? " for good" : "",
               owner && taken ? "that lock" : lock);
    if (owner && !waits_for_end(waiter))
        extend(&action, ", held by %s%s", waiter->owner == dump->thread ? "itself" : owner,
               waiter->inferred ? " (inferred: a futex records no owner, and that thread has its address)"
                                : "");
    else if (waiter->is_handed)
        extend(&action, ", which it has taken on behalf of another thread");
    struct stack stack = stack_of_dump(run->symbols, dump);
    const struct gs_event_record *blocked = last_event(run, GS_MARK_BLOCKED, dump->thread, 0);
    bool in_order = blocked && waiter->kind != GS_WAIT_GIL && waiter->for_good && !lacks_detail(run->channel);
    tell(run, in_order ? order_of(run, blocked) : AT_THE_END, dump->thread, &stack, "%s", action);
    stack_free(&stack);
    show_thread(run, dump->thread);
}

static void add_cycle(struct failed_run *run, const struct wait_graph *graph) {
    struct finding *finding = &run->finding;
    for (const struct waiter *waiter = culprit_waiting_for(graph, GS_WAIT_NONE);
         waiter && finding->cycle_length < graph->culprits; waiter = blocker_of(graph, waiter))
        *APPEND(finding->cycle, finding->cycle_length) = (struct wait_edge){
            thread_name(run, waiter->dump->thread), describe_lock(run, graph, waiter),
            waiter->dump->owner_gone ? NULL : thread_name(run, waiter->owner), place_of_waiter(run, waiter)};
}

static bool is_busy(const struct wait_graph *graph, const struct waiter *waiter) {
    return !graph->culprits && (waiter->kind == GS_WAIT_NONE || waiter->dump->is_spinning);
}

void tell_wait(struct failed_run *run) {
    struct wait_graph graph = wait_graph_build(run);
    size_t told = 0;
    /* The threads that keep running come first, so that they are never left out. If no thread stands out, as
     * in a program with no Python in it, all are told. */
    for (int everyone = 0; everyone < 2 && !told; everyone++)
        for (int busy = 1; busy >= 0; busy--)
            for (const struct waiter *waiter = graph.waiters; waiter < graph.waiters + graph.count; waiter++)
                if (is_busy(&graph, waiter) == busy && (everyone || busy || matters(&graph, waiter)) &&
                    told++ < MOST_TOLD)
                    tell_waiter(run, &graph, waiter);
    if (run->finding.kind == GS_FAIL_DEADLOCK) {
        free(run->finding.headline);
        run->finding.headline = describe_deadlock(run, &graph);
    }
    add_cycle(run, &graph);
    run->finding.cause = cause_of_wait(run, &graph);
    wait_graph_free(&graph);
}

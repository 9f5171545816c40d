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
    return own_frame(&waiter->python) || waiter->dump->holds_gil || waiter->kind == GS_WAIT_GIL;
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

static const struct waiter *culprit_waiting_for(const struct wait_graph *graph, enum gs_wait_kind kind) {
    for (size_t i = 0; i < graph->count; i++)
        if (graph->waiters[i].culprit && (kind == GS_WAIT_NONE || graph->waiters[i].kind == kind))
            return &graph->waiters[i];
    return NULL;
}

void name_wait(struct failed_run *run) {
    struct wait_graph graph = wait_graph_build(run);
    struct finding *finding = &run->finding;
    enum ending ending = run->outcome->ending;
    const struct waiter *first = culprit_waiting_for(&graph, GS_WAIT_NONE);
    bool at_size_limit = ending == ENDED_OUTPUT_LIMIT || ending == ENDED_MEMORY_LIMIT;
    AUTO_FREE char *parts = name_waiters(&graph);
    if (ending == ENDED_STUCK || (first && !at_size_limit))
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
        finding->headline =
            format("deadlock%s%s: ", first && first->dump->head.process ? " in a child process" : "",
                   during_phase(run));
        if (!first)
            extend(&finding->headline, "no thread can wake");
        else if (first->dump->owner_gone)
            extend(&finding->headline, "%s is held by a thread that is gone", gs_wait_names[first->kind]);
        else if (graph.culprits == 1)
            extend(&finding->headline, "%s waits for a lock that its own thread holds",
                   first->dump->collecting ? "a finalizer" : "the code");
        else
            extend(&finding->headline, "%zu threads wait for each other%s", graph.culprits,
                   culprit_waiting_for(&graph, GS_WAIT_GIL) ? ", one of them for the GIL" : "");
    }
    wait_graph_free(&graph);
}

/* A Python lock has no name, so it is described by where it was made. */
static char *describe_lock(struct failed_run *run, const struct wait_graph *graph,
                           const struct waiter *waiter) {
    const struct gs_event_record *made = waiter->kind == GS_WAIT_PYTHON_LOCK
                                             ? last_event(run, GS_MARK_LOCK_MADE, 0, waiter->dump->object)
                                             : NULL;
    AUTO_FREE char *place = made ? place_of_ref(run, made->stack) : NULL;
    AUTO_FREE char *lock = place && *place ? format("the Python lock made at %s", place)
                                           : copy_text(gs_wait_names[waiter->kind]);
    unsigned number = lock_number(graph, waiter);
    return number ? format("lock %u (%s)", number, lock) : copy_text(lock);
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
    if (owner && taken && waiter->kind != GS_WAIT_JOIN) {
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
    if (waiter->kind == GS_WAIT_NONE)
        extend(&action, "is running");
    else if (waiter->kind == GS_WAIT_JOIN && owner)
        extend(&action, "waits for the end of %s", owner);
    else if (taken && lock_number(graph, waiter))
        extend(&action, "waits for lock %u", lock_number(graph, waiter));
    else
        extend(&action, "waits%s for %s", waiter->for_good && !owner ? " for good" : "",
               owner && taken ? "that lock" : lock);
    if (owner && waiter->kind != GS_WAIT_JOIN)
        extend(&action, ", held by %s%s", waiter->owner == dump->thread ? "itself" : owner,
               waiter->inferred ? " (inferred: a futex records no owner, and that thread has its address)"
                                : "");
    struct stack stack = stack_of_dump(run->symbols, dump);
    const struct gs_event_record *blocked = last_event(run, GS_MARK_BLOCKED, dump->thread, 0);
    bool in_order = blocked && waiter->kind != GS_WAIT_GIL && waiter->for_good && !lacks_detail(run->channel);
    tell(run, in_order ? order_of(run, blocked) : AT_THE_END, dump->thread, &stack, "%s", action);
    stack_free(&stack);
    show_thread(run, dump->thread);
}

static char *place_of_waiter(struct failed_run *run, const struct waiter *waiter) {
    struct stack stack = stack_of_dump(run->symbols, waiter->dump);
    const struct frame *frame = own_frame(&stack.native);
    char *place = frame && frame->function ? describe_frame(frame) : describe_place(&stack);
    stack_free(&stack);
    return place;
}

static char *cause_with_gil(struct failed_run *run, const struct waiter *wants, const struct waiter *holds) {
    AUTO_FREE char *holder = place_of_waiter(run, holds), *wanter = place_of_waiter(run, wants);
    if (holds->kind == GS_WAIT_GUARD || holds->kind == GS_WAIT_ONCE)
        return format(
            "A one-time initialiser runs Python code, and so can lose the GIL, while %s waits for it with "
            "the GIL held. Initialise it when the module is imported, or release the GIL before the guard.",
            holder);
    if (!holds->culprit)
        return format(
            "%s waits with the GIL held, for something that no thread can do without the GIL. Release "
            "the GIL around that wait.",
            holder);
    return format(
        "%s waits for %s with the GIL held, while %s needs the GIL to get on. Release the GIL around the "
        "first wait, or let go of the lock before anything that needs the GIL.",
        holder, gs_wait_names[holds->kind], wanter);
}

static char *find_cause(struct failed_run *run, const struct wait_graph *graph) {
    const struct waiter *first = culprit_waiting_for(graph, GS_WAIT_NONE);
    for (const struct waiter *waiter = graph->waiters; waiter < graph->waiters + graph->count; waiter++) {
        const struct waiter *holder = blocker_of(graph, waiter);
        if (waiter->kind == GS_WAIT_GIL && holder && holder->for_good && (!first || waiter->culprit))
            return cause_with_gil(run, waiter, holder);
    }
    if (!first)
        return cause_from_forced_events(run);
    if (first->dump->owner_gone && first->dump->head.process)
        return copy_text(
            "fork() copied a lock that another thread held, and that thread does not exist in the child. "
            "Fork before starting threads, or use the spawn or forkserver start method.");
    if (first->dump->owner_gone)
        return copy_text("A thread ended without releasing the lock. Release it on every path out.");
    if (graph->culprits == 1 && first->dump->collecting)
        return copy_text(
            "The collector ran a finalizer on a thread that held a lock, and the finalizer re-enters "
            "that lock. Take no lock in __del__ or a weak reference's callback: pass the work on through "
            "queue.SimpleQueue, which is safe to re-enter.");
    if (graph->culprits == 1)
        return copy_text(
            "The thread takes a lock that it already holds. Take it once, or use a recursive lock.");
    if (culprit_waiting_for(graph, GS_WAIT_JOIN))
        return copy_text(
            "A thread waits for another's end while it holds what that one needs. Release it first.");
    return copy_text(
        "The threads take the same locks in different orders. Take them in one order everywhere.");
}

static void add_cycle(struct failed_run *run, const struct wait_graph *graph) {
    struct finding *finding = &run->finding;
    for (const struct waiter *waiter = culprit_waiting_for(graph, GS_WAIT_NONE);
         waiter && finding->cycle_length < graph->culprits; waiter = blocker_of(graph, waiter))
        *APPEND(finding->cycle, finding->cycle_length) = (struct wait_edge){
            thread_name(run, waiter->dump->thread), describe_lock(run, graph, waiter),
            waiter->dump->owner_gone ? NULL : thread_name(run, waiter->owner), place_of_waiter(run, waiter)};
}

void tell_wait(struct failed_run *run) {
    struct wait_graph graph = wait_graph_build(run);
    size_t told = 0;
    /* If no thread stands out, as in a program with no Python in it, all are told. */
    for (int everyone = 0; everyone < 2 && !told; everyone++)
        for (const struct waiter *waiter = graph.waiters; waiter < graph.waiters + graph.count; waiter++)
            if ((everyone || matters(&graph, waiter)) && told++ < MOST_TOLD)
                tell_waiter(run, &graph, waiter);
    add_cycle(run, &graph);
    run->finding.cause = find_cause(run, &graph);
    wait_graph_free(&graph);
}

/* Why the threads of a deadlock or a hang wait, and what the things that they wait for are called. */
#include "analysis/failures/failures.h"
#include "analysis/story/names.h"
#include "analysis/story/waits.h"
#include "protocol/names.h"

#include <stdlib.h>
#include <string.h>

/* The variable that holds the lock, or NULL. A bare name in the source may be only a parameter. */
static char *name_of_lock(struct failed_run *run, const struct waiter *waiter) {
    const struct gs_dump_record *dump = waiter->dump;
    if (waiter->kind == GS_WAIT_PYTHON_LOCK) {
        const char *global = log_text(run->channel, dump->lock_name);
        struct stack stack = stack_of_dump(run->symbols, dump);
        bool is_taken_by_python = !extension_frame(&stack);
        stack_free(&stack);
        return *global ? printable(global) : is_taken_by_python ? lock_variable(&waiter->python) : NULL;
    }
    bool has_symbol = false;
    if (dump->head.process || !dump->object || waiter->kind == GS_WAIT_LOADER || waiter->kind == GS_WAIT_JOIN)
        return NULL;
    AUTO_FREE char *global = global_at(run->symbols, dump->object, 0, &has_symbol);
    return global && has_symbol ? copy_text(global) : NULL;
}

/* A Python lock with no name is described by where it was made. */
static char *lock_in_words(struct failed_run *run, const struct waiter *waiter) {
    AUTO_FREE char *name = name_of_lock(run, waiter);
    if (waiter->kind != GS_WAIT_PYTHON_LOCK)
        return name ? format("%s, %s", gs_wait_names[waiter->kind], name)
                    : copy_text(gs_wait_names[waiter->kind]);
    if (name)
        return format("the Python lock %s", name);
    const struct gs_event_record *made = last_event(run, GS_MARK_LOCK_MADE, 0, waiter->dump->object);
    AUTO_FREE char *place = made ? place_of_ref(run, made->stack) : NULL;
    return place && *place ? format("the Python lock made at %s", place)
                           : copy_text(gs_wait_names[waiter->kind]);
}

char *describe_lock(struct failed_run *run, const struct wait_graph *graph, const struct waiter *waiter) {
    AUTO_FREE char *lock = lock_in_words(run, waiter);
    unsigned number = lock_number(graph, waiter);
    return number ? format("lock %u (%s)", number, lock) : copy_text(lock);
}

char *place_of_waiter(struct failed_run *run, const struct waiter *waiter) {
    struct stack stack = stack_of_dump(run->symbols, waiter->dump);
    char *place = describe_place(&stack);
    stack_free(&stack);
    return place;
}

static bool is_in_function(struct failed_run *run, const struct waiter *waiter, const char *function) {
    struct stack stack = stack_of_dump(run->symbols, waiter->dump);
    bool found = has_function(&stack.native, function);
    stack_free(&stack);
    return found;
}

static char *cause_with_gil(struct failed_run *run, const struct waiter *wants, const struct waiter *holds) {
    AUTO_FREE char *holder = place_of_waiter(run, holds), *wanter = place_of_waiter(run, wants);
    AUTO_FREE char *lock = lock_in_words(run, holds);
    if (holds->kind == GS_WAIT_GUARD || holds->kind == GS_WAIT_ONCE)
        return format(
            "A one-time initialiser runs Python code, and so can lose the GIL, while %s waits for it with "
            "the GIL held. Initialise it when the module is imported, or release the GIL before the guard.",
            holder);
    if (holds->kind == GS_WAIT_LOADER && holds->culprit && is_in_function(run, wants, "dl_iterate_phdr"))
        return format(
            "dl_iterate_phdr() holds the dynamic loader's lock while its callback runs Python code, at %s, "
            "and that code has lost the GIL. Meanwhile %s waits for the loader's lock%s with the GIL held. "
            "Run no Python code in that callback, or keep other threads from loading libraries meanwhile.",
            wanter, holder, is_in_function(run, holds, "dlopen") ? " in dlopen()" : "");
    if (!holds->culprit)
        return format(
            "%s waits with the GIL held, for something that no thread can do without the GIL. Release "
            "the GIL around that wait.",
            holder);
    return format(
        "%s waits for %s with the GIL held, while %s needs the GIL to get on. Release the GIL around the "
        "first wait, or let go of the lock before anything that needs the GIL.",
        holder, lock, wanter);
}

/* The function of the library `module` that a fork() ran as a handler, if the stack is inside one; or NULL.
 */
static char *fork_handler_in(const struct stack *stack, const char *module) {
    const struct frame *frame = extension_frame(stack);
    struct frames top = {stack->native.items, count_above_python(&stack->native)};
    return frame && strcmp(frame->module, module) == 0 && has_function(&top, "fork") ? describe_frame(frame)
                                                                                     : NULL;
}

/* A library stops its pool before a fork, while a call of another thread still needs it. */
static char *cause_from_fork(struct failed_run *run, const struct waiter *stuck) {
    struct stack stack = stack_of_dump(run->symbols, stuck->dump);
    const struct frame *frame = stack.python.count ? extension_frame(&stack) : NULL;
    AUTO_FREE char *handler = NULL, *place = describe_place(&stack), *forked_at = NULL;
    const struct gs_event_record *event;
    FOR_EACH_RECORD (event, run->channel, GS_REC_EVENT) {
        if (!frame || handler || event->what != GS_EV_JOIN || event->thread == stuck->dump->thread)
            continue;
        struct stack joining = stack_of_ref(run->symbols, event->stack);
        if ((handler = fork_handler_in(&joining, frame->module))) {
            forked_at = describe_place(&(struct stack){.python = joining.python});
            tell(run, order_of(run, event), event->thread, &joining,
                 "forks, and a fork handler ends the library's threads");
        }
        stack_free(&joining);
    }
    stack_free(&stack);
    return handler
               ? format(
                     "fork(), at %s, runs the handler %s, which ends that library's threads. Another thread "
                     "is "
                     "in the middle of a call that needs them, at %s. Fork only while no other thread uses "
                     "the library, or use the spawn or forkserver start method.",
                     forked_at, handler, place)
               : NULL;
}

/* With no cycle, the owner of a lock may wait for something that has no owner, such as a result. */
static char *cause_from_holder(struct failed_run *run, const struct wait_graph *graph,
                               const struct waiter *waiter) {
    const struct waiter *holder = blocker_of(graph, waiter);
    if (!holder || holder == waiter || !waiter->for_good || !holder->for_good || waiter->inferred ||
        waits_for_end(waiter) || waiter->kind == GS_WAIT_GIL ||
        (holder->owner && holder->kind != GS_WAIT_JOIN))
        return NULL;
    AUTO_FREE char *lock = lock_in_words(run, waiter), *owner = thread_name(run, waiter->owner);
    AUTO_FREE char *wanter = thread_name(run, waiter->dump->thread);
    AUTO_FREE char *there = place_of_waiter(run, holder), *here = place_of_waiter(run, waiter);
    return format("%s holds %s while it waits for %s, at %s. %s needs that lock%s, at %s. %s", owner, lock,
                  holder->kind == GS_WAIT_JOIN ? "another thread's end" : gs_wait_names[holder->kind], there,
                  wanter, waiter->dump->collecting ? " in a finalizer that a collection has run" : "", here,
                  waiter->dump->collecting
                      ? "Release it before the wait, or close such objects yourself, so that no "
                        "collection is left to."
                      : "Release it before the wait.");
}

/* A parent waits for its child's end before it reads what the child sends. */
static char *cause_from_full_pipe(struct failed_run *run, const struct wait_graph *graph,
                                  const struct waiter *parent) {
    const struct waiter *child = parent->kind == GS_WAIT_CHILD ? blocker_of(graph, parent) : NULL;
    for (const struct waiter *writer = graph->waiters; child && writer < graph->waiters + graph->count;
         writer++) {
        if (writer->dump->head.process != child->dump->head.process || writer->kind != GS_WAIT_IO ||
            !writer->for_good || !is_in_function(run, writer, "write"))
            continue;
        AUTO_FREE char *name = thread_name(run, parent->dump->thread),
                       *other = thread_name(run, parent->owner);
        AUTO_FREE char *here = place_of_waiter(run, parent), *there = place_of_waiter(run, writer);
        show_thread(run, writer->dump->thread);
        return format(
            "%s waits for the end of %s at %s, while that process waits for room in a pipe that nobody "
            "reads, at %s. Read all that it sends before waiting for its end.",
            name, other, here, there);
    }
    return NULL;
}

static char *cause_from_orders(struct failed_run *run, const struct wait_graph *graph) {
    const struct waiter *waiter = culprit_waiting_for(graph, GS_WAIT_NONE);
    char *cause = copy_text("The threads take the same locks in different orders.");
    for (size_t i = 0; i < graph->culprits; i++, waiter = blocker_of(graph, waiter)) {
        const struct waiter *next = blocker_of(graph, waiter);
        AUTO_FREE char *held = lock_in_words(run, waiter), *wanted = lock_in_words(run, next);
        AUTO_FREE char *name = thread_name(run, next->dump->thread);
        if (graph->culprits == 2 && strcmp(held, wanted) != 0)
            extend(&cause, " %s holds %s, and wants %s%s.", name, held, wanted,
                   next->dump->collecting ? " in a finalizer that a collection has run" : "");
    }
    extend(&cause, " Take them in one order everywhere.");
    return cause;
}

static char *cause_without_cycle(struct failed_run *run, const struct wait_graph *graph) {
    const struct waiter *end = graph->waiters + graph->count, *spinner = spinner_of(graph);
    char *cause = NULL;
    for (const struct waiter *waiter = graph->waiters; waiter < end && !cause; waiter++)
        if (waiter->dump->is_spinning || (waiter->for_good && waiter->kind != GS_WAIT_JOIN))
            cause = cause_from_fork(run, waiter);
    for (const struct waiter *waiter = graph->waiters; waiter < end && !cause; waiter++)
        cause = cause_from_holder(run, graph, waiter);
    for (const struct waiter *waiter = graph->waiters; waiter < end && !cause; waiter++)
        cause = cause_from_full_pipe(run, graph, waiter);
    if (cause || !spinner)
        return cause ? cause : cause_from_forced_events(run);
    AUTO_FREE char *place = place_of_waiter(run, spinner);
    run->finding.cause_is_general = true;
    return format(
        "The loop at %s leaves all memory as it found it, and every other thread has ended or waits for "
        "good. So what it waits for can never come.",
        place);
}

char *cause_of_wait(struct failed_run *run, const struct wait_graph *graph) {
    const struct waiter *first = culprit_waiting_for(graph, GS_WAIT_NONE),
                        *end = graph->waiters + graph->count;
    for (const struct waiter *waiter = graph->waiters; waiter < end; waiter++) {
        const struct waiter *holder = blocker_of(graph, waiter);
        if (waiter->kind == GS_WAIT_GIL && holder && holder->for_good && (!first || waiter->culprit))
            return cause_with_gil(run, waiter, holder);
    }
    if (!first)
        return cause_without_cycle(run, graph);
    AUTO_FREE char *lock = lock_in_words(run, first);
    if (first->dump->owner_gone && first->dump->head.process)
        return format(
            "fork() copied %s while another thread held it, and that thread does not exist in the child. "
            "Fork before starting threads, or use the spawn or forkserver start method.",
            lock);
    if (first->dump->owner_gone)
        return format("A thread ended without releasing %s. Release it on every path out.", lock);
    if (graph->culprits == 1 && first->dump->collecting)
        return format(
            "The collector ran a finalizer on a thread that held %s, and the finalizer re-enters that lock. "
            "Take no lock in __del__ or a weak reference's callback: pass the work on through "
            "queue.SimpleQueue, which is safe to re-enter.",
            lock);
    if (graph->culprits == 1)
        return format("The thread takes %s, which it already holds. Take it once, or use a recursive lock.",
                      lock);
    if (culprit_waiting_for(graph, GS_WAIT_CHILD))
        return copy_text(
            "A process waits for its child's end while it holds what the child needs. Release it first.");
    if (!culprit_waiting_for(graph, GS_WAIT_JOIN))
        return cause_from_orders(run, graph);
    char *cause = NULL;
    for (const struct waiter *waiter = graph->waiters; waiter < end && !cause; waiter++)
        cause = waiter->culprit ? cause_from_holder(run, graph, waiter) : NULL;
    return cause ? cause
                 : copy_text("A thread waits for another's end while it holds what that one needs. Release "
                             "it first.");
}

#include "analysis/story/waits.h"

#include <stdlib.h>
#include <string.h>

/* After a fork the owner may live on in the parent, where it cannot release the child's copy. */
struct waiter *blocker_of(const struct wait_graph *graph, const struct waiter *waiter) {
    for (size_t i = 0; waiter->owner && !waiter->dump->owner_gone && i < graph->count; i++)
        if (graph->waiters[i].dump->thread == waiter->owner)
            return &graph->waiters[i];
    return NULL;
}

const struct waiter *culprit_waiting_for(const struct wait_graph *graph, enum gs_wait_kind kind) {
    for (size_t i = 0; i < graph->count; i++)
        if (graph->waiters[i].culprit && (kind == GS_WAIT_NONE || graph->waiters[i].kind == kind))
            return &graph->waiters[i];
    return NULL;
}

const struct waiter *spinner_of(const struct wait_graph *graph) {
    for (size_t i = 0; i < graph->count; i++)
        if (graph->waiters[i].dump->is_spinning)
            return &graph->waiters[i];
    return NULL;
}

bool is_part_of_deadlock(const struct wait_graph *graph, const struct waiter *waiter) {
    if (graph->culprits)
        return waiter->culprit;
    return waiter->dump->is_spinning ||
           (waiter->for_good && waiter->kind != GS_WAIT_JOIN && waiter->kind != GS_WAIT_GIL);
}

unsigned lock_number(const struct wait_graph *graph, const struct waiter *waiter) {
    unsigned count = 0, number = 0;
    for (const struct waiter *other = graph->waiters; other < graph->waiters + graph->count; other++)
        if (other->culprit && other->kind != GS_WAIT_GIL && !waits_for_end(other)) {
            count++;
            number = other == waiter ? count : number;
        }
    return count > 1 ? number : 0;
}

static bool is_in_threading(const struct frames *python, const char *function) {
    const struct frame *top = python->items;
    return top && ends_with(top->file, "/threading.py") && strcmp(top->function, function) == 0;
}

enum gs_wait_kind purpose_of_python_lock(const struct frames *python) {
    if (is_in_threading(python, "wait"))
        return GS_WAIT_CONDITION;
    bool joins = is_in_threading(python, "_wait_for_tstate_lock") || is_in_threading(python, "_shutdown") ||
                 is_in_threading(python, "join");
    return joins ? GS_WAIT_JOIN : GS_WAIT_PYTHON_LOCK;
}

static struct waiter describe(const struct failed_run *run, const struct gs_dump_record *dump) {
    struct waiter waiter = {.dump = dump,
                            .python = parse_python_frames(run->channel, dump->python),
                            .kind = dump->wait,
                            .owner = dump->owner};
    if (waiter.kind == GS_WAIT_PYTHON_LOCK && purpose_of_python_lock(&waiter.python) != GS_WAIT_PYTHON_LOCK) {
        waiter.kind = purpose_of_python_lock(&waiter.python);
        waiter.owner = waiter.kind == GS_WAIT_CONDITION ? 0 : waiter.owner;
    } else if (run->channel->settings.chaos && run->outcome->ending == ENDED_STUCK) {
        waiter.kind = GS_WAIT_FUTEX;
    } else if (waiter.kind == GS_WAIT_FUTEX) {
        waiter.owner = thread_that_knows(run, dump->object, dump->thread);
        waiter.inferred = waiter.owner != 0;
    } else if (waiter.kind == GS_WAIT_SEMAPHORE && waiter.owner == dump->thread) {
        waiter.owner = 0;
    }
    return waiter;
}

/* A futex can also be a condition or a latch. Its address is then on the stack of a thread that is to wake
 * it, and nobody holds it. */
static bool is_signal(const struct failed_run *run, const struct gs_dump_record *dump) {
    static const char *const words[] = {"cond",  "latch", "park",   "sem", "barrier",
                                        "event", "chan",  "future", "join"};
    struct stack stack = stack_of_dump(run->symbols, dump);
    const struct frame *frame = own_frame(&stack.native);
    bool found = dump->object - dump->registers[GS_REGISTER_SP] < dump->stack_size;
    for (size_t i = 0; frame && frame->function && i < LENGTH(words); i++)
        found |= strcasestr(frame->function, words[i]) != NULL;
    stack_free(&stack);
    return found;
}

/* A lock that is quick without contention is only really taken once a second thread wants it. That thread
 * takes it for the owner, and then waits for it, all in one native function. */
static bool took_it_for_another(const struct failed_run *run, const struct gs_dump_record *dump) {
    const struct gs_event_record *taking = last_event(run, GS_MARK_ACQUIRED, dump->thread, dump->object);
    const struct gs_event_record *collection = last_event(run, GS_MARK_GC_START, dump->thread, 0);
    if (!taking || collection > taking)
        return false;
    struct stack then = stack_of_ref(run->symbols, taking->stack), now = stack_of_dump(run->symbols, dump);
    const struct frame *taker = extension_frame(&then), *waiter = extension_frame(&now);
    bool is_one_call = taker && waiter && taker->function && waiter->function &&
                       taker->offset != waiter->offset && strcmp(taker->function, waiter->function) == 0 &&
                       then.python.count == now.python.count &&
                       (!now.python.count || then.python.items->line == now.python.items->line) &&
                       strcasestr(taker->function, "lock");
    stack_free(&then);
    stack_free(&now);
    return is_one_call;
}

static void find_true_owner(const struct failed_run *run, struct waiter *waiter) {
    const struct gs_dump_record *dump = waiter->dump;
    if (dump->is_loaders) {
        waiter->kind = GS_WAIT_LOADER;
        waiter->owner = dump->named_owner;
        waiter->inferred = false;
    } else if (waiter->kind == GS_WAIT_JOIN && !waiter->owner) {
        waiter->owner = dump->named_owner;
    } else if (waiter->inferred && is_signal(run, dump)) {
        waiter->owner = waiter->inferred = false;
    } else if (waiter->kind == GS_WAIT_PYTHON_LOCK && waiter->owner == dump->thread &&
               (dump->named_owner ? dump->named_owner != dump->thread : took_it_for_another(run, dump))) {
        waiter->owner = dump->named_owner;
        waiter->is_handed = true;
    }
}

static size_t cycle_length(const struct wait_graph *graph, const struct waiter *start) {
    const struct waiter *waiter = start;
    for (size_t length = 1; length <= graph->count && waiter && waiter->for_good; length++)
        if ((waiter = blocker_of(graph, waiter)) == start)
            return length;
    return 0;
}

/* A thread that takes its own lock twice may be waiting for another to release it, as a queue does. */
static bool is_plain_reentry(const struct waiter *waiter) {
    return waiter->owner == waiter->dump->thread && waiter->kind == GS_WAIT_PYTHON_LOCK &&
           !waiter->dump->collecting;
}

static void find_culprits(struct wait_graph *graph) {
    struct waiter *start = NULL;
    for (struct waiter *waiter = graph->waiters; waiter < graph->waiters + graph->count; waiter++) {
        bool orphaned = waiter->for_good && waiter->dump->owner_gone && waiter->kind != GS_WAIT_SEMAPHORE;
        bool counts =
            orphaned || (cycle_length(graph, waiter) && (graph->all_blocked || !is_plain_reentry(waiter)));
        if (counts && (!start || is_plain_reentry(start)))
            start = waiter;
    }
    for (struct waiter *waiter = start; waiter && !waiter->culprit; waiter = blocker_of(graph, waiter)) {
        waiter->culprit = true;
        graph->culprits++;
    }
}

/* A child that crashed earlier left its threads in the log, but they wait for nothing now. */
static bool has_crashed(const struct failed_run *run, unsigned process) {
    const struct gs_failure_record *failure;
    FOR_EACH_RECORD (failure, run->channel, GS_REC_FAILURE)
        if (failure->head.process == process && failure->signal)
            return true;
    return false;
}

/* Whether all threads were waiting when the run was stopped. A wait with the GIL held then lasts, though
 * spurious wake-ups may hide how long it has. */
static bool is_at_rest(const struct failed_run *run) {
    const struct gs_dump_record *dump;
    FOR_EACH_RECORD (dump, run->channel, GS_REC_DUMP)
        if (dump->wait == GS_WAIT_NONE || dump->wait == GS_WAIT_STALL)
            return false;
    return run->outcome->ending == ENDED_TIMEOUT;
}

static struct wait_graph build(const struct failed_run *run, bool is_crude) {
    struct wait_graph graph = {.all_blocked = true};
    const struct gs_dump_record *dump;
    bool proved = run->failure->kind == GS_FAIL_DEADLOCK || run->outcome->ending == ENDED_STUCK;
    FOR_EACH_RECORD (dump, run->channel, GS_REC_DUMP) {
        if (has_crashed(run, dump->head.process))
            continue;
        struct waiter *waiter = APPEND(graph.waiters, graph.count);
        *waiter = describe(run, dump);
        if (!is_crude)
            find_true_owner(run, waiter);
        bool blocked = waiter->kind != GS_WAIT_NONE && waiter->kind != GS_WAIT_UNSEEN && !dump->timed;
        waiter->for_good = blocked && (proved || dump->long_blocked || gs_wait_has_true_owner(dump->wait) ||
                                       (!is_crude && dump->holds_gil && is_at_rest(run)));
        graph.all_blocked &= blocked && proved;
    }
    find_culprits(&graph);
    return graph;
}

struct wait_graph wait_graph_build(const struct failed_run *run) {
    return build(run, false);
}

struct wait_graph wait_graph_for_signature(const struct failed_run *run) {
    return build(run, true);
}

void wait_graph_free(struct wait_graph *graph) {
    for (size_t i = 0; i < graph->count; i++)
        stack_free(&(struct stack){.python = graph->waiters[i].python});
    free(graph->waiters);
}

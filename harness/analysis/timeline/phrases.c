/* The events of a timeline in words. A lock has no name, so it gets a number in the order of appearance. */
#include "analysis/story/waits.h"
#include "analysis/timeline/builder.h"
#include "protocol/names.h"

#include <stdlib.h>
#include <string.h>

static const char *const phrases[GS_MARK_END] = {
    [GS_EV_TICK] = "runs Python code",
    [GS_EV_GIL_RELEASE] = "releases the GIL",
    [GS_EV_GIL_TAKE] = "asks for the GIL",
    [GS_EV_WAIT] = "is about to wait",
    [GS_EV_NOTIFY] = "signals",
    [GS_EV_SPAWN] = "starts a thread or process",
    [GS_EV_START] = "starts",
    [GS_EV_JOIN] = "joins a thread or process",
    [GS_EV_EXIT] = "ends",
    [GS_EV_YIELD] = "yields",
    [GS_EV_SPIN] = "spins",
    [GS_EV_SLEEP] = "is about to sleep",
    [GS_EV_IO] = "makes a system call",
    [GS_EV_EDGE] = "runs native code",
    [GS_MARK_GC_STOP] = "ends the collection",
    [GS_MARK_DYING] = "is destroying an object that the collector still tracks",
    [GS_MARK_TIMED_OUT] = "gives up waiting at its timeout",
    [GS_MARK_FORK] = "forks",
};

void number_locks_of_cycle(struct timeline_builder *builder) {
    struct wait_graph graph = wait_graph_build(builder->run);
    for (const struct waiter *waiter = graph.waiters; waiter < graph.waiters + graph.count; waiter++)
        if (lock_number(&graph, waiter))
            lock_of(builder, waiter->dump->object);
    wait_graph_free(&graph);
}

static bool is_a_lock(uint64_t kind) {
    return (kind >= GS_WAIT_MUTEX && kind <= GS_WAIT_LOADER) || kind == GS_WAIT_PYTHON_LOCK ||
           kind == GS_WAIT_FUTEX;
}

static const char *name_of_wait(uint64_t kind) {
    return gs_wait_names[kind < GS_WAIT_KIND_COUNT ? kind : GS_WAIT_NONE];
}

struct span describe_wait(struct timeline_builder *builder, uint32_t lane, uint64_t kind, uint64_t object,
                          uint32_t stack) {
    struct span span = {.stack = stack};
    if (kind == GS_WAIT_NONE)
        return (struct span){.kind = SPAN_READY, .text = text_of_words(builder, "could run"), .stack = stack};
    if (kind == GS_WAIT_PYTHON_LOCK)
        kind = purpose_of_python_lock(&builder->timeline->stacks[stack].python);
    if (!is_a_lock(kind)) {
        span.kind = kind == GS_WAIT_GIL ? SPAN_GIL_WAIT : kind == GS_WAIT_STALL ? SPAN_STALL : SPAN_WAIT;
        span.text = text_of_words(builder, "waits for %s", name_of_wait(kind));
        return span;
    }
    uint32_t lock = lock_of(builder, object), owner = builder->locks[lock].owner;
    const char *holder = !owner              ? ""
                         : owner - 1 == lane ? "itself"
                                             : builder->timeline->lanes[owner - 1].name;
    span.kind = SPAN_LOCK_WAIT;
    span.text = text_of_words(builder, "waits for lock %u (%s)%s%s", lock + 1, name_of_wait(kind),
                              owner ? ", held by " : "", holder);
    return span;
}

static uint32_t describe_forced(struct timeline_builder *builder, const struct gs_event_record *event) {
    if (forced_action(event) == GS_COLLECT)
        return text_of_words(builder, "is made to collect as soon as the interpreter can");
    if (forced_action(event) == GS_STOP) {
        AUTO_FREE char *where = describe_stop(&builder->run->channel->plan, event->other);
        return text_of_words(builder, "is held up %s", where);
    }
    if (gs_is_loop_event(forced_moment(event))) {
        AUTO_FREE char *delay = describe_delay(event);
        return text_of_words(builder, "%s", delay);
    }
    if (forced_action(event) == GS_STALL)
        return text_of_words(builder, "is held up for %.3g ms", (double)event->other / 1e6);
    uint32_t next = lane_of(builder, event->other, event->head.process);
    return text_of_words(builder, "is made to give way to %s", builder->timeline->lanes[next].name);
}

uint32_t describe_event(struct timeline_builder *builder, const struct gs_event_record *event) {
    switch (event->what) {
    case GS_EV_LOCK:
        return text_of_words(builder, "asks for lock %u", lock_of(builder, event->object) + 1);
    case GS_EV_UNLOCK:
        return text_of_words(builder, "releases lock %u", lock_of(builder, event->object) + 1);
    case GS_MARK_ACQUIRED:
        return text_of_words(builder, "takes lock %u (%s)", lock_of(builder, event->object) + 1,
                             name_of_wait(event->other));
    case GS_MARK_FORCED:
        return describe_forced(builder, event);
    case GS_MARK_GC_START:
        return text_of_words(builder, "starts a collection of generation %lu", event->other);
    case GS_MARK_PHASE:
        return text_of_words(builder, "enters %s", gs_phase_names[event->other % GS_PHASES]);
    default:
        return text_of_words(builder, "%s",
                             phrases[event->what] ? phrases[event->what] : gs_event_names[event->what]);
    }
}

/* The part of a story that we brought about: the preemptions and collections that a replay forces. */
#include "analysis/story/story.h"

#include <stdlib.h>
#include <string.h>

#define MOST_TOLD 6   /* forced events in a story: the last ones, nearest to the failure */
#define MOST_BLAMED 3 /* with more forced events than this, no single one is named as the cause */

enum gs_action forced_action(const struct gs_event_record *event) {
    return event->object & 0xff;
}

enum gs_event forced_moment(const struct gs_event_record *event) {
    return event->object >> 8 & 0xff;
}

uint64_t forced_stall(const struct gs_event_record *event) {
    if (event->what != GS_MARK_FORCED)
        return 0;
    if (forced_action(event) == GS_STOP)
        return (union gs_stop){.argument = event->other}.nanoseconds;
    return forced_action(event) == GS_STALL ? event->other : 0;
}

char *describe_stop(const struct gs_plan *plan, uint64_t argument) {
    union gs_stop stop = {.argument = argument};
    const struct gs_instruction *instruction = &plan->instructions[stop.instruction];
    return format("%s the instruction at %.*s+0x%lx",
                  stop.when == GS_STOP_SPLIT   ? "between the load and the store of"
                  : stop.when == GS_STOP_AFTER ? "just after"
                                               : "just before",
                  (int)sizeof instruction->library.file, instruction->library.file, instruction->offset);
}

char *describe_delay(const struct gs_event_record *event) {
    return format(forced_moment(event) == GS_EV_WAKE ? "wakes %.3g ms late from its event loop's wait"
                                                     : "hears %.3g ms late of what has come to a socket",
                  (double)event->other / 1e6);
}

static size_t count_forced(const struct failed_run *run) {
    const struct gs_event_record *event;
    size_t count = 0;
    FOR_EACH_RECORD (event, run->channel, GS_REC_EVENT)
        count += event->what == GS_MARK_FORCED;
    return count;
}

/* A forced collection is only asked for at an allocation. This finds where it really started, which is what
 * the reader needs. */
static const struct gs_event_record *collection_after(const struct failed_run *run,
                                                      const struct gs_event_record *event) {
    while (event && event->what != GS_MARK_GC_START)
        event = log_next(run->channel, event, GS_REC_EVENT);
    return event;
}

static const char *describe_moment(enum gs_event event) {
    switch (event) {
    case GS_EV_GIL_RELEASE:
        return " as it releases the GIL";
    case GS_EV_GIL_TAKE:
        return " before it takes the GIL";
    case GS_EV_LOCK:
        return " before it takes a lock";
    case GS_EV_UNLOCK:
        return " after it releases a lock";
    case GS_EV_WAIT:
    case GS_EV_JOIN:
        return " before it waits";
    case GS_EV_NOTIFY:
        return " as it signals";
    case GS_EV_SPAWN:
        return " as it starts a thread or process";
    case GS_EV_IO:
        return " at a system call";
    case GS_EV_START:
        return " as it starts";
    case GS_EV_EXIT:
        return " as it ends";
    default:
        return "";
    }
}

static bool is_told(const struct failed_run *run, const struct gs_event_record *event) {
    for (size_t i = 0; i < run->finding.story_count; i++)
        if (run->finding.story[i].order == order_of(run, event))
            return true;
    return false;
}

static bool is_in_native_code(struct failed_run *run, const struct gs_event_record *event) {
    if (event->what != GS_MARK_FORCED || forced_moment(event) == GS_EV_BLOCK ||
        gs_is_loop_event(forced_moment(event)))
        return false;
    struct stack stack = stack_of_ref(run->symbols, event->stack);
    bool is_native = forced_action(event) == GS_STOP ||
                     (run->channel->free_threaded && forced_moment(event) == GS_EV_EDGE) ||
                     extension_frame(&stack);
    stack_free(&stack);
    return is_native;
}

static void tell_one(struct failed_run *run, const struct gs_event_record *event) {
    AUTO_FREE char *action = NULL;
    if (forced_action(event) == GS_COLLECT) {
        if (!(event = collection_after(run, event)) || is_told(run, event))
            return;
        action = copy_text("starts a collection");
    } else if (forced_action(event) == GS_STOP) {
        AUTO_FREE char *where = describe_stop(&run->channel->plan, event->other);
        action = format("is held up %s", where);
    } else if (gs_is_loop_event(forced_moment(event))) {
        action = describe_delay(event);
    } else if (forced_action(event) == GS_STALL) {
        action = format("is held up%s", describe_moment(forced_moment(event)));
    } else {
        AUTO_FREE char *next = thread_name(run, event->other);
        action = forced_moment(event) == GS_EV_BLOCK
                     ? format("waits or ends, and %s goes next", next)
                     : format("is preempted%s; %s runs", describe_moment(forced_moment(event)), next);
    }
    run->finding.is_preempted_in_native_code |= is_in_native_code(run, event);
    tell_at(run, order_of(run, event), event->thread, event->stack, action);
    show_thread(run, event->thread);
}

void tell_forced_events(struct failed_run *run) {
    const struct gs_event_record *event;
    size_t left = count_forced(run);
    FOR_EACH_RECORD (event, run->channel, GS_REC_EVENT)
        if (event->what == GS_MARK_FORCED && left-- <= MOST_TOLD)
            tell_one(run, event);
}

/* Returns NULL unless the run forced delays of an event loop, and nothing else. */
static char *cause_from_delays(const struct failed_run *run) {
    const struct gs_event_record *event;
    bool is_busy = false, is_slow = false;
    FOR_EACH_RECORD (event, run->channel, GS_REC_EVENT) {
        if (event->what != GS_MARK_FORCED)
            continue;
        if (!gs_is_loop_event(forced_moment(event)))
            return NULL;
        is_busy |= forced_moment(event) == GS_EV_WAKE;
        is_slow |= forced_moment(event) == GS_EV_ARRIVAL;
    }
    if (!is_busy && !is_slow)
        return NULL;
    return format(
        "It takes %s%s%s. The event loop then runs its tasks or callbacks in another order, or a "
        "timer comes first. Look for state that is checked before a wait and used after it, and for "
        "a sleep that stands in for waiting on an event.",
        is_busy ? "an event loop that wakes late, as on a busy machine" : "",
        is_busy && is_slow ? ", and " : "",
        is_slow ? "data or a connection that arrives late, as on a real network" : "");
}

/* It only states what the run needs. Advice comes with a verified conflict. */
char *cause_from_forced_events(struct failed_run *run) {
    const struct gs_event_record *event;
    char *cause = cause_from_delays(run);
    if (cause)
        return cause;
    run->finding.cause_is_general = true;
    if (count_forced(run) > MOST_BLAMED)
        return NULL;
    FOR_EACH_RECORD (event, run->channel, GS_REC_EVENT) {
        if (event->what != GS_MARK_FORCED || forced_moment(event) == GS_EV_BLOCK)
            continue;
        bool collects = forced_action(event) == GS_COLLECT;
        const struct gs_event_record *moment = collects ? collection_after(run, event) : event;
        AUTO_FREE char *place = moment ? place_of_ref(run, moment->stack) : NULL;
        if (place && *place)
            extend(&cause,
                   collects ? "%s a collection at %s, where a finalizer can run in the middle of other work"
                            : "%s another thread running while one is at %s",
                   cause ? ", and" : "It takes", place);
    }
    if (cause)
        extend(&cause, ".");
    return cause;
}

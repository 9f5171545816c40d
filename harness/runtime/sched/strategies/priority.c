/* Priorities. Random ones lie in the middle of the range; a demotion or promotion goes past all others. */
#include "runtime/sched/strategies/strategy.h"

#define BAND (1u << 30)            /* random priorities lie from BAND up to 2 * BAND */
#define BURST 1000                 /* preemptions that are allowed at a time; see may_preempt() */
#define STEPS_FOR_A_PREEMPTION 512 /* the average distance between preemptions in a long run */

static uint32_t lowest = BAND, highest = 2 * BAND;
/* While gs_sched.epoch has this value, the running thread is known to have the highest priority. */
static uint64_t settled_epoch = GS_FOREVER;

static uint64_t preemptions, allowed = BURST;
static bool reordered; /* a priority has changed since the last choice */

uint32_t gs_random_priority(void) {
    return BAND + gs_below(BAND);
}

void gs_set_priority(struct gs_thread *thread, uint32_t priority) {
    thread->priority = priority;
    reordered = true;
    settled_epoch = GS_FOREVER;
}

void gs_demote(struct gs_thread *thread) {
    gs_set_priority(thread, --lowest);
}

void gs_promote(struct gs_thread *thread) {
    gs_set_priority(thread, ++highest);
}

/* A consumer with a higher priority than its producer preempts it at each item, and in a long run those
 * switches would be most of the cost. So unless a priority has changed, preemptions come only in bursts. */
static bool may_preempt(void) {
    if (preemptions >= allowed && gs_sched.steps >= allowed * STEPS_FOR_A_PREEMPTION)
        allowed += BURST;
    return settled_epoch != gs_sched.epoch && (reordered || preemptions < allowed);
}

struct gs_thread *gs_highest_priority(const struct gs_moment *moment) {
    if (!moment->rival || (moment->event != GS_EV_BLOCK && !may_preempt()))
        return moment->standard;
    struct gs_thread *thread, *best = moment->standard;
    bool one_is_gated = false;
    TAILQ_FOREACH(thread, &gs_sched.runnable, in_queue) {
        if (thread->priority > best->priority && gs_can_run(thread))
            best = thread;
        else if (thread->priority > best->priority)
            one_is_gated = true;
    }
    if (best == moment->self && !one_is_gated)
        settled_epoch = gs_sched.epoch;
    preemptions += best != moment->standard && moment->event != GS_EV_BLOCK;
    reordered = false;
    return best;
}

/* Starvation: a thread that reaches a target is stalled while all others get as far as they can. Virtual time
 * passes during a stall, so the timeouts and sleeps of the others may run out meanwhile. Some stalls last a
 * few steps only, and the thread then preempts the others in the middle of whatever they have begun. */
#include "runtime/sched/strategies/strategy.h"

#define STEP 40              /* nanoseconds of virtual time that a usual step costs */
#define MOST_SHORT_STEPS 255 /* the longest short stall */
/* Each variant suits some bugs and hides others, so one in so many runs takes it: short stalls; the default
 * policy between targets; no promotion of the target's thread; and no promotion of the thread that starts the
 * run. */
#define SHORT_STALLS_ODDS 4
#define NO_PRIORITIES_ODDS 4
#define UNHURRIED_ODDS 3
#define NO_HEAD_START_ODDS 3

static struct gs_targets targets;
static uint64_t stall;
static bool by_priority, hurried, short_stalls;

static void begin(void) {
    gs_targets_draw(&targets, gs_one_in(2) ? 2 + gs_below(GS_MAX_TARGETS - 1) : 1, false);
    stall = gs_random_stall();
    short_stalls = gs_one_in(SHORT_STALLS_ODDS);
    by_priority = !gs_one_in(NO_PRIORITIES_ODDS);
    hurried = targets.count && !gs_one_in(UNHURRIED_ODDS);
    if (hurried && !gs_one_in(NO_HEAD_START_ODDS))
        gs_promote(gs_self);
}

/* Promotes the thread of the first target, so that it gets there while the other threads still have the work
 * ahead of them that its stall could upset. */
static void meet(struct gs_thread *thread) {
    if (hurried && thread->id == targets.items->thread)
        gs_promote(thread);
}

static struct gs_choice choose(const struct gs_moment *moment) {
    if (!gs_targets_hit(&targets, moment))
        return (struct gs_choice){by_priority ? gs_highest_priority(moment) : moment->standard, 0};
    if (short_stalls) {
        by_priority = true;
        gs_promote(moment->self);
        return (struct gs_choice){moment->standard, STEP * gs_log_uniform(MOST_SHORT_STEPS)};
    }
    gs_demote(moment->self);
    /* Once the run has used up its time for stalls, gs_decide() makes this a plain switch. */
    return (struct gs_choice){gs_random_thread(moment), stall == GS_FOREVER ? gs_endless_stall() : stall};
}

const struct gs_strategy gs_strategy_STARVE = {
    .rules = &gs_usual_rules, .begin = begin, .choose = choose, .meet = meet};

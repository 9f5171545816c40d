/* Starvation: at a target, the thread is held while all others get as far as they can. It is held by a
 * stall, so the timeouts and sleeps of the others may run out meanwhile. Some stalls last a few steps only,
 * and the thread then breaks into whatever the others have begun. */
#include "runtime/sched/strategies/strategy.h"

#define STEP 40 /* nanoseconds */
#define MOST_SHORT_STEPS 255

static struct gs_targets targets;
static uint64_t stall;
static bool by_priority, hurried, short_stalls;

static void begin(void) {
    gs_targets_draw(&targets, gs_one_in(2) ? 2 + gs_below(3) : 1, false);
    stall = gs_random_stall();
    short_stalls = gs_one_in(4);
    by_priority = !gs_one_in(4);
    hurried = targets.count && !gs_one_in(3);
    if (hurried && !gs_one_in(3))
        gs_promote(gs_self);
}

/* It should come to its target before the others are past the point where that would hurt. */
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
    return (struct gs_choice){gs_random_thread(moment), stall}; /* a plain switch once no stall is left */
}

const struct gs_strategy gs_strategy_STARVE = {
    .rules = &gs_usual_rules, .begin = begin, .choose = choose, .meet = meet};

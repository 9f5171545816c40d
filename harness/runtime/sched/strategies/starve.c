/* Starvation: at a target, the thread is held while all others get as far as they can. It is held by a
 * stall, so the timeouts and sleeps of the others may run out meanwhile. */
#include "runtime/sched/strategies/strategy.h"

static struct gs_targets targets;
static uint64_t stall;
static bool shuffled;

static void begin(void) {
    gs_targets_draw(&targets, gs_one_in(2) ? 2 + gs_below(3) : 1, false);
    stall = gs_random_stall();
    shuffled = gs_one_in(2);
}

static struct gs_choice choose(const struct gs_moment *moment) {
    if (gs_targets_hit(&targets, moment))
        return (struct gs_choice){gs_random_thread(moment), stall}; /* a plain switch once no stall is left */
    return (struct gs_choice){shuffled ? gs_highest_priority(moment) : moment->standard, 0};
}

const struct gs_strategy gs_starve = {begin, choose};

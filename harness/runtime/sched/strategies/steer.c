/* Tries to prove a predicted lock inversion: a thread that holds one lock of the pair and is about to take
 * the other waits there, until a second thread has come the opposite way. */
#include "runtime/sched/strategies/strategy.h"

static uint64_t odds;

static void begin(void) {
    odds = gs_one_in(2) ? 1 : gs_log_uniform(8);
}

static struct gs_choice choose(const struct gs_moment *moment) {
    if (moment->place == gs.plan.focus[gs.plan.round % 2] && gs_one_in(odds))
        return (struct gs_choice){gs_random_thread(moment), 2 * GS_MILLISECOND};
    return (struct gs_choice){gs_highest_priority(moment), 0};
}

const struct gs_strategy gs_steer = {begin, choose};

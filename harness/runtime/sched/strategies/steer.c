/* Tries to prove a predicted lock inversion: a thread that has taken one lock of the pair waits with it, at
 * its first point without the gate, until a second thread has come the opposite way. */
#include "runtime/sched/strategies/strategy.h"

static uint64_t odds;
static const struct gs_thread *marked;

static void begin(void) {
    odds = gs.plan.round < 4 || gs_one_in(2) ? 1 : gs_log_uniform(8);
}

static struct gs_choice choose(const struct gs_moment *moment) {
    if (moment->place == gs.plan.focus[gs.plan.round % 2]) {
        marked = gs_one_in(odds) ? moment->self : marked;
    } else if (moment->self == marked && gs_sched.gate_holder != marked && moment->event != GS_EV_BLOCK) {
        marked = NULL;
        return (struct gs_choice){gs_random_thread(moment), 2 * GS_MILLISECOND};
    }
    return (struct gs_choice){gs_highest_priority(moment), 0};
}

const struct gs_strategy gs_strategy_STEER = {.rules = &gs_usual_rules, .begin = begin, .choose = choose};

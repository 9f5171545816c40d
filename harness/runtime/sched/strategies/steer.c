/* Tries to turn a predicted lock inversion into a deadlock. A thread that has taken one lock of the pair is
 * stalled at its first point without the gate, so that a second thread can take the other lock. */
#include "runtime/sched/strategies/strategy.h"

/* The first rounds stall at every visit to the place. Half of the later ones stall at one visit in up to
 * LARGEST_ODDS, in case only a later visit deadlocks. */
#define EAGER_ROUNDS 4
#define LARGEST_ODDS 8
#define STALL (2 * GS_MILLISECOND) /* the time that a second thread has to reach the other lock */

static uint64_t odds;
static const struct gs_thread *marked;

static void begin(void) {
    odds = gs.plan.round < EAGER_ROUNDS || gs_one_in(2) ? 1 : gs_log_uniform(LARGEST_ODDS);
}

static struct gs_choice choose(const struct gs_moment *moment) {
    if (moment->place == gs.plan.focus[gs.plan.round % 2]) {
        marked = gs_one_in(odds) ? moment->self : marked;
    } else if (moment->self == marked && gs_sched.gate_holder != marked && moment->event != GS_EV_BLOCK) {
        marked = NULL;
        return (struct gs_choice){gs_random_thread(moment), STALL};
    }
    return (struct gs_choice){gs_highest_priority(moment), 0};
}

const struct gs_strategy gs_strategy_STEER = {.rules = &gs_usual_rules, .begin = begin, .choose = choose};

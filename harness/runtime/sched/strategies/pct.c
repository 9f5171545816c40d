/* Probabilistic concurrency testing: threads run by random priority, and at a few change points the
 * running thread drops below all others. */
#include "runtime/sched/strategies/strategy.h"

static struct gs_targets change_points;

static void begin(void) {
    gs_targets_draw(&change_points, 1 + gs_below(GS_MAX_TARGETS), false);
}

static struct gs_choice choose(const struct gs_moment *moment) {
    if (gs_targets_hit(&change_points, moment))
        gs_demote(moment->self);
    return (struct gs_choice){gs_highest_priority(moment), 0};
}

const struct gs_strategy gs_strategy_PCT = {.rules = &gs_usual_rules, .begin = begin, .choose = choose};

/* A random walk, with a rate of switching that is drawn for each run. It is the control for the others. */
#include "runtime/sched/strategies/strategy.h"

#define MOST_SWITCHES 2000

static uint64_t odds;

static void begin(void) {
    uint64_t points = gs_profile_points();
    odds = 1 + points / MOST_SWITCHES + gs_log_uniform(points / 8 + 4);
}

static struct gs_choice choose(const struct gs_moment *moment) {
    bool switches = moment->event == GS_EV_BLOCK || gs_one_in(odds);
    return (struct gs_choice){switches ? gs_random_thread(moment) : moment->standard, 0};
}

const struct gs_strategy gs_strategy_RANDOM = {.rules = &gs_usual_rules, .begin = begin, .choose = choose};

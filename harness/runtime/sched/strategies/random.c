/* A random walk, with a rate of switching that is drawn for each run. It is the baseline against which the
 * other strategies are measured. */
#include "runtime/sched/strategies/strategy.h"

#define MOST_SWITCHES 2000 /* about so many in a run, so that switches do not dominate it */
#define FEWEST_SWITCHES 8  /* about so many in a run at the slowest rate */
#define SHORT_RUN_ODDS 4   /* lets the rate vary even in a run that has very few points */

static uint64_t odds;

static void begin(void) {
    uint64_t points = gs_profile_points();
    odds = 1 + points / MOST_SWITCHES + gs_log_uniform(points / FEWEST_SWITCHES + SHORT_RUN_ODDS);
}

static struct gs_choice choose(const struct gs_moment *moment) {
    bool switches = moment->event == GS_EV_BLOCK || gs_one_in(odds);
    return (struct gs_choice){switches ? gs_random_thread(moment) : moment->standard, 0};
}

const struct gs_strategy gs_strategy_RANDOM = {.rules = &gs_usual_rules, .begin = begin, .choose = choose};

/* Partial-order sampling: each pending operation has a random priority, drawn anew when an operation on
 * the same object goes ahead of it. In a long run only some points count as new operations. */
#include "runtime/sched/strategies/strategy.h"

#define MOST_DRAWS 2000 /* about so many new priorities in a run, so that switches do not dominate it */
/* Half of the runs add up to this to `odds`, which gives threads longer turns. */
#define EXTRA_ODDS 32

static uint64_t odds;

static void begin(void) {
    odds = gs_profile_points() / MOST_DRAWS + (gs_one_in(2) ? 1 : gs_log_uniform(EXTRA_ODDS));
}

static struct gs_choice choose(const struct gs_moment *moment) {
    if (moment->event == GS_EV_BLOCK || !gs_one_in(odds))
        return (struct gs_choice){gs_highest_priority(moment), 0};
    gs_set_priority(moment->self, gs_random_priority());
    struct gs_thread *next = gs_highest_priority(moment), *other;
    TAILQ_FOREACH(other, &gs_sched.runnable, in_queue) {
        if (other != next && next->next_object && other->next_object == next->next_object)
            gs_set_priority(other, gs_random_priority());
    }
    return (struct gs_choice){next, 0};
}

const struct gs_strategy gs_strategy_POS = {.rules = &gs_usual_rules, .begin = begin, .choose = choose};

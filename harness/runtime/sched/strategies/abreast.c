/* Keeps the threads abreast, for the runs that log accesses. Under most schedules a pool's first worker has
 * done its job before the second is handed out, and does that one too, so no two threads touch the same
 * memory. Here a thread that starts others runs whenever it can, and those others take short turns. One that
 * lets go of the GIL may be about to do its native work, and waits for the others to catch up. An
 * audit's threads are abreast already, so in its runs, which log nothing, that thread only hands over. */
#include "runtime/sched/strategies/strategy.h"

#define MOST_SWITCHES 1000 /* about so many in a run, so that switches do not dominate it */
#define SHORTEST_TURN 4    /* points */
#define TURN_SPREAD 32
#define HAND_OVER_ODDS 4 /* All but one in so many releases hand over. */
#define MOST_WAITS 32
#define WAIT_LENGTH (100 * GS_MICROSECOND) /* some thousand steps of the others */

static uint64_t turn_length, points_left, waits;

static void begin(void) {
    points_left = turn_length =
        SHORTEST_TURN + gs_log_uniform(TURN_SPREAD) + gs_profile_points() / MOST_SWITCHES;
}

static struct gs_choice choose(const struct gs_moment *moment) {
    bool only_hands_over = !gs.plan.observe && !gs.plan.shadow.is_on;
    if (only_hands_over && moment->rival && !moment->self->children)
        return (struct gs_choice){
            moment->event == GS_EV_GIL_RELEASE && gs_below(HAND_OVER_ODDS) ? moment->rival : moment->standard,
            0};
    if (moment->event == GS_EV_GIL_RELEASE && moment->rival && !moment->self->children &&
        waits < MOST_WAITS) {
        waits++;
        return (struct gs_choice){moment->standard, WAIT_LENGTH};
    }
    if (!moment->rival || (moment->event != GS_EV_BLOCK && moment->self->children))
        return (struct gs_choice){moment->standard, 0};
    struct gs_thread *first = TAILQ_FIRST(&gs_threads);
    if (first->state == GS_RUNNABLE && gs_can_run(first) && first->children && moment->event != GS_EV_YIELD)
        return (struct gs_choice){first, 0};
    if (--points_left)
        return (struct gs_choice){moment->standard, 0};
    points_left = turn_length;
    return (struct gs_choice){moment->rival, 0};
}

const struct gs_strategy gs_strategy_ABREAST = {.rules = &gs_usual_rules, .begin = begin, .choose = choose};

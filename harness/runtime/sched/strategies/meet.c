/* Tries a conflict in a chosen order. The plan's two spots lie just before its two accesses. The thread that
 * comes to its spot first is stalled until another comes to the other. The side that is to be first then goes
 * on, for a few points or for as long as it can, and the second follows. */
#include "runtime/sched/strategies/strategy.h"

#define MOST_HOLDS 64   /* in a run, where the spots are visited again and again */
#define LONGEST_LEAD 15 /* points, where the first side does not go on for as long as it can */

static struct gs_target targets[2];
static unsigned second, held_side, holds;
static bool both_wait;
static uint32_t held, waiting; /* the thread that is stalled; the one that goes second, after a meeting */
static uint64_t lead, lead_left;

static void begin(void) {
    second = gs.plan.round % 2;
    both_wait = gs_one_in(2);
    lead = gs_one_in(2) ? gs_log_uniform(LONGEST_LEAD) : 0;
    for (int side = 0; side < 2; side++)
        targets[side] = gs_target_at(gs.plan.focus[side]);
}

static struct gs_choice meet_at(const struct gs_moment *moment, struct gs_thread *stalled) {
    bool goes_first = held_side == second || gs.plan.focus[0] == gs.plan.focus[1];
    gs.channel->tally.held_sides |= 1 << second;
    waiting = goes_first ? held : moment->self->id;
    lead_left = lead;
    held = 0;
    return (struct gs_choice){goes_first ? moment->standard : stalled, 0};
}

static struct gs_choice follow_meeting(const struct gs_moment *moment) {
    struct gs_thread *next = gs_thread_by_id(waiting);
    if (next && next != moment->self && (!lead || --lead_left))
        return (struct gs_choice){moment->standard, 0};
    waiting = 0;
    bool can_go = next && (gs_can_resume(moment, next) || (next->state == GS_RUNNABLE && gs_can_run(next)));
    return (struct gs_choice){can_go ? next : moment->standard, 0};
}

static struct gs_choice choose(const struct gs_moment *moment) {
    if (moment->event == GS_EV_BLOCK)
        return (struct gs_choice){moment->standard, 0};
    bool is_due[2] = {gs_target_hit(&targets[0], moment), gs_target_hit(&targets[1], moment)};
    if (waiting)
        return follow_meeting(moment);
    struct gs_thread *stalled = held ? gs_thread_by_id(held) : NULL;
    if (stalled && gs_is_stalled(stalled))
        return moment->spot == gs.plan.focus[!held_side] && gs_can_resume(moment, stalled)
                   ? meet_at(moment, stalled)
                   : (struct gs_choice){moment->standard, 0};
    if (holds == MOST_HOLDS || !(is_due[second] || (both_wait && is_due[!second])))
        return (struct gs_choice){moment->standard, 0};
    holds++;
    held = moment->self->id;
    held_side = is_due[second] ? second : !second;
    /* If the other side does not come, the program itself orders the two, and that order has been tried too.
     */
    gs.channel->tally.held_sides |= (held_side == second) << second;
    return (struct gs_choice){moment->standard, gs_stall_left() / 2};
}

const struct gs_strategy gs_strategy_MEET = {.rules = &gs_no_rules, .begin = begin, .choose = choose};

/* Makes a thread that outlives the program's main code late for its last work, so that it does that work
 * while the interpreter or the process is ending. The plan's round picks one of the profile's lingering
 * spots. */
#include "runtime/sched/strategies/strategy.h"

#define ANY_VISIT_ODDS 4 /* The other runs stall at the spot's last visit. */
#define LONGEST_DELAY 63 /* points from the start of the phase to the thread's return */

static struct gs_target target;
static enum gs_phase phase;
static uint64_t points_left;
static uint32_t held;

static void begin(void) {
    const struct gs_profile *profile = &gs.channel->profile;
    if (!profile->lingering_count)
        return;
    const struct gs_spot *slot =
        &profile->slots[profile->lingering[gs.plan.round % profile->lingering_count]];
    bool is_first_lap = gs.plan.round < profile->lingering_count;
    target = !is_first_lap && gs_one_in(ANY_VISIT_ODDS)
                 ? gs_target_at(slot->spot)
                 : (struct gs_target){.spot = slot->spot, .next = slot->visits};
    phase = gs_one_in(2) ? GS_PHASE_FINALIZE : GS_PHASE_EXIT;
    points_left = gs_log_uniform(LONGEST_DELAY);
}

static struct gs_choice choose(const struct gs_moment *moment) {
    if (moment->event == GS_EV_BLOCK)
        return (struct gs_choice){moment->standard, 0};
    struct gs_thread *stalled = held ? gs_thread_by_id(held) : NULL;
    if (gs_target_hit(&target, moment) && moment->self != TAILQ_FIRST(&gs_threads) &&
        !(stalled && gs_is_stalled(stalled))) {
        held = moment->self->id;
        return (struct gs_choice){moment->standard, gs_endless_stall()};
    }
    if (gs.phase < phase || !gs_can_resume(moment, stalled))
        return (struct gs_choice){moment->standard, 0};
    /* The process's very last point is the last chance. */
    bool is_due =
        points_left == 1 || (moment->event == GS_EV_EXIT && moment->self == TAILQ_FIRST(&gs_threads));
    points_left -= !is_due;
    return (struct gs_choice){is_due ? stalled : moment->standard, 0};
}

const struct gs_strategy gs_strategy_LINGER = {.rules = &gs_no_rules, .begin = begin, .choose = choose};

/* Makes a thread that outlives the program's main code late for its last work, so that it does that work
 * while the interpreter or the process is ending. The plan's round picks one of the profile's lingering
 * spots. Where run 1 left work undone, the profile has no spots for that. Some rounds then let the work begin
 * at the last moment before the interpreter ends, and hold its thread when that asks for the GIL. */
#include "runtime/sched/strategies/strategy.h"

#define ANY_VISIT_ODDS 4 /* The other runs stall at the spot's last visit. */
#define LONGEST_DELAY 63 /* points from the start of the phase to the thread's return */
#define TAKER_LAPS 6
#define MOST_TAKES 3 /* of the GIL in undone work, up to the one at which its thread is held */

static struct gs_target target, last_chance;
static enum gs_phase phase;
static uint64_t points_left, takes_left;
static uint32_t held;
static bool work_has_begun, has_returned;

static void aim_at(uint16_t index, bool is_first_lap) {
    const struct gs_spot *slot = &gs.channel->profile.slots[index];
    target = !is_first_lap && gs_one_in(ANY_VISIT_ODDS)
                 ? gs_target_at(slot->spot)
                 : (struct gs_target){.spot = slot->spot, .next = slot->visits};
}

/* A thread that asks for the GIL too late is the commonest bug of exit, so that gets every other one of the
 * first rounds. */
static void begin(void) {
    const struct gs_profile *profile = &gs.channel->profile;
    uint64_t round = gs.plan.round, takers = profile->late_taker_count + (profile->last_chance.spot != 0);
    if (!profile->lingering_count)
        return;
    if (round >= 2 * TAKER_LAPS * takers || round % 2) {
        round = round < 2 * TAKER_LAPS * takers ? round / 2 : round - TAKER_LAPS * takers;
        aim_at(profile->lingering[round % profile->lingering_count], round < profile->lingering_count);
    } else if (round / 2 % takers < profile->late_taker_count) {
        aim_at(profile->late_takers[round / 2 % takers], round / 2 < takers);
    } else {
        last_chance =
            (struct gs_target){.spot = profile->last_chance.spot, .next = profile->last_chance.visit};
        takes_left = 1 + round / 2 / takers % MOST_TAKES;
    }
    phase = gs_one_in(2) ? GS_PHASE_FINALIZE : GS_PHASE_EXIT;
    points_left = gs_log_uniform(LONGEST_DELAY);
}

static struct gs_choice hold(const struct gs_moment *moment) {
    held = moment->self->id;
    return (struct gs_choice){moment->standard, gs_endless_stall()};
}

static struct gs_choice do_undone_work(const struct gs_moment *moment) {
    static bool has_run;
    if (moment->self == TAILQ_FIRST(&gs_threads))
        return (struct gs_choice){moment->rival ? moment->rival : moment->standard, 0};
    /* The thread first needs the GIL to begin at all. */
    takes_left -= has_run && moment->event == GS_EV_GIL_TAKE;
    has_run |= gs_sched.gate_holder == moment->self || moment->event == GS_EV_GIL_RELEASE;
    return takes_left ? (struct gs_choice){moment->standard, 0} : hold(moment);
}

static struct gs_choice choose(const struct gs_moment *moment) {
    if (moment->event == GS_EV_BLOCK)
        return (struct gs_choice){moment->standard, 0};
    work_has_begun |= gs_target_hit(&last_chance, moment);
    if (work_has_begun && takes_left)
        return do_undone_work(moment);
    struct gs_thread *stalled = held ? gs_thread_by_id(held) : NULL;
    if (gs_target_hit(&target, moment) && moment->self != TAILQ_FIRST(&gs_threads) &&
        !(stalled && gs_is_stalled(stalled)))
        return hold(moment);
    /* A thread that waits for the GIL learns that the interpreter is gone only when that wait times out. */
    if (has_returned && moment->self == TAILQ_FIRST(&gs_threads)) {
        has_returned = false;
        return (struct gs_choice){moment->standard, 2 * GS_QUANTUM};
    }
    if (gs.phase < phase || !gs_can_resume(moment, stalled))
        return (struct gs_choice){moment->standard, 0};
    /* The process's very last point is the last chance. */
    bool is_due =
        points_left == 1 || (moment->event == GS_EV_EXIT && moment->self == TAILQ_FIRST(&gs_threads));
    points_left -= !is_due;
    has_returned = is_due;
    return (struct gs_choice){is_due ? stalled : moment->standard, 0};
}

const struct gs_strategy gs_strategy_LINGER = {.rules = &gs_no_rules, .begin = begin, .choose = choose};

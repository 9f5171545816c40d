/* Measures how much work run 1 does up to each milestone. From that the supervisor decides whether later runs
 * start late, and how many of them go through exit. */
#include "runtime/sched/decide.h"

#include <link.h>

#define EVENTS_FOR_A_LIBRARY 10000 /* loading a library takes about as long as this many events */

uint64_t gs_allocator_calls;
static struct gs_cost at_start;

static struct gs_cost cost_since_zero(void) {
    struct timespec used;
    gs_syscall(SYS_clock_gettime, CLOCK_PROCESS_CPUTIME_ID, &used);
    struct gs_cost cost = {gs_work_done(), used.tv_sec * GS_SECOND + used.tv_nsec};
    for (const struct link_map *library = _r_debug.r_map; library; library = library->l_next)
        cost.events += EVENTS_FOR_A_LIBRARY;
    return cost;
}

struct gs_cost gs_cost_so_far(void) {
    struct gs_cost now = cost_since_zero();
    return (struct gs_cost){now.events > at_start.events ? now.events - at_start.events : 0,
                            now.nanoseconds - at_start.nanoseconds};
}

void gs_reach_milestone(enum gs_milestone milestone) {
    if (!gs.plan.calibrate)
        return;
    if (milestone == GS_AT_START)
        at_start = cost_since_zero();
    gs.channel->profile.costs[milestone] = gs_cost_so_far();
}

void gs_set_phase(enum gs_phase phase) {
    if (phase <= gs.phase)
        return;
    if (phase >= GS_PHASE_FINALIZE && gs.phase < GS_PHASE_FINALIZE) {
        gs_reach_milestone(GS_AT_FINALIZE);
        gs_hint_ending();
    }
    gs.phase = phase;
    if (phase >= GS_PHASE_FINALIZE && !gs.is_child)
        gs.channel->tally.finalized = true;
    if (gs.settings.trace && gs_self)
        gs_trace(gs_self, GS_MARK_PHASE, NULL, phase);
}

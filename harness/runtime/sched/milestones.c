/* Measures how much work run 1 does up to each milestone. From that the supervisor decides whether later runs
 * start late, and how many of them go through exit. */
#include "runtime/sched/sched.h"

#include <link.h>

#define EVENTS_FOR_A_LIBRARY 10000 /* loading a library takes about as long as this many events */

uint64_t gs_allocator_calls;
static uint64_t at_start;

static uint64_t count_events(void) {
    uint64_t events = gs_sched.steps + gs_allocator_calls;
    for (const struct link_map *library = _r_debug.r_map; library; library = library->l_next)
        events += EVENTS_FOR_A_LIBRARY;
    return events;
}

void gs_reach_milestone(enum gs_milestone milestone) {
    static uint64_t start_time;
    if (!gs.plan.calibrate)
        return;
    struct timespec used;
    gs_syscall(SYS_clock_gettime, CLOCK_PROCESS_CPUTIME_ID, &used);
    uint64_t time = used.tv_sec * GS_SECOND + used.tv_nsec, events = count_events();
    if (milestone == GS_AT_START) {
        at_start = events;
        start_time = time;
    }
    gs.channel->profile.costs[milestone] =
        (struct gs_cost){events > at_start ? events - at_start : 0, time - start_time};
}

void gs_set_phase(enum gs_phase phase) {
    if (phase <= gs.phase)
        return;
    if (phase >= GS_PHASE_FINALIZE && gs.phase < GS_PHASE_FINALIZE)
        gs_reach_milestone(GS_AT_FINALIZE);
    gs.phase = phase;
    if (phase >= GS_PHASE_FINALIZE && !gs.is_child)
        gs.channel->tally.finalized = true;
    if (gs.settings.trace && gs_self)
        gs_trace(gs_self, GS_MARK_PHASE, NULL, phase);
}

/* --excuse-delays. A test that sleeps for 50 ms and then expects a thread to be done does fail on a busy
 * machine, but its author knows that, and it is no race in the code that it tests. */
#include "search/campaign.h"

/* Stalls that add up to less than the interpreter's switch interval are no excuse: any machine has those. */
#define SHORTEST_DELAY 5000000 /* nanoseconds */

static uint64_t delay_of(const struct schedule *schedule) {
    uint64_t delay = 0;
    for (const struct gs_override *each = schedule->overrides; each < schedule->overrides + schedule->count;
         each++)
        if (each->action == GS_STALL)
            delay += each->argument;
        else if (each->action == GS_STOP)
            delay += (union gs_stop){.argument = each->argument}.nanoseconds;
    return delay;
}

bool needs_a_delay(const struct failure *failure, struct worker *worker) {
    struct schedule schedule = replay_schedule(&failure->replay, false);
    bool needs = failure->finding.kind == GS_FAIL_EXCEPTION && delay_of(&schedule) >= SHORTEST_DELAY;
    if (needs) {
        schedule.plan.timeless_stalls = schedule.plan.sleepless_stalls = true;
        struct outcome outcome = worker_run(worker, &schedule, failure->replay.limits);
        needs = outcome.ending == ENDED_BY_ITSELF && !outcome_failed(&outcome);
    }
    schedule_free(&schedule);
    return needs;
}

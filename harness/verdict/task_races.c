/* Explains a failure by a race between the tasks of an event loop.
 *
 * A task cannot be preempted, so there is no window to slide. Instead the last delay is halved towards the
 * length at which the failure begins. The runs on either side of that length differ in as little as two runs
 * can, and their uses are compared. */
#include "analysis/uses/tasks.h"
#include "verdict/shadow.h"

#define HALVINGS 8

/* Runs the schedule with that length for the stall at `index`, or without that override for 0. */
static struct outcome run_with_delay(struct shadowed *shadowed, size_t index, uint64_t length, bool records) {
    struct gs_override *override = &shadowed->schedule.overrides[index];
    struct gs_shadow shadow = {.thread = records ? gs_thread_id("0") : 0, .brief_from = 1};
    override->argument = length;
    return run_moved(shadowed, length ? SIZE_MAX : index, 0, shadow);
}

static bool passes(const struct outcome *outcome) {
    return outcome->ending == ENDED_BY_ITSELF && !outcome_failed(outcome);
}

static bool has_tasks(const struct uses *uses) {
    for (size_t i = 0; i < uses->count; i++)
        if (uses->items[i]->kind == GS_USE_TASK)
            return true;
    return false;
}

static void compare_runs(struct finding *finding, struct shadowed *shadowed, size_t index) {
    const struct gs_override *override = &shadowed->schedule.overrides[index];
    uint64_t passing_length = 0, failing_length = override->argument;
    for (int i = 0; override->action == GS_STALL && i < HALVINGS && !interrupted; i++) {
        uint64_t middle = (passing_length + failing_length) / 2;
        struct outcome outcome = run_with_delay(shadowed, index, middle, false);
        if (passes(&outcome))
            passing_length = middle;
        else if (fails_with(&outcome, shadowed->signature))
            failing_length = middle;
        else
            break;
    }
    struct outcome outcome = run_with_delay(shadowed, index, failing_length, true);
    struct uses failing =
        fails_with(&outcome, shadowed->signature) ? uses_of(outcome.channel) : (struct uses){0};
    if (has_tasks(&failing) &&
        (outcome = run_with_delay(shadowed, index, passing_length, true), passes(&outcome))) {
        struct uses passing = uses_of(outcome.channel);
        explain_tasks(finding, &failing, &passing);
        uses_free(&passing);
    }
    uses_free(&failing);
}

void explain_task_race(struct finding *finding, struct shadowed *shadowed) {
    size_t count = shadowed->schedule.count;
    if (count && shadowed->schedule.overrides[count - 1].action != GS_COLLECT)
        compare_runs(finding, shadowed, count - 1);
}

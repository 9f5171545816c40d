/* Chooses the experiments that can show what a failure's threads share, and makes them in turn. */
#include "verdict/shadow.h"

/* With more overrides than these, no single one explains the failure. */
#define MOST_OVERRIDES 12
#define MOST_OVERRIDES_FOR_TASKS 4

struct run_traits traits_of(const struct outcome *outcome) {
    return (struct run_traits){.has_python = *outcome->channel->python_version,
                               .has_loop = outcome->channel->tally.has_loop,
                               .has_family = outcome->channel->family.used != 0};
}

bool needs_experiments(const struct finding *finding) {
    bool shows_its_cause = (finding->kind == GS_FAIL_DEADLOCK || finding->phase >= GS_PHASE_FINALIZE) &&
                           finding->cause && !finding->cause_is_general;
    return !finding->cycle_length && !finding->conflict_count && !shows_its_cause;
}

static bool has_race_in_extension(const struct finding *finding) {
    const struct conflict_view *first = finding->conflicts;
    return finding->conflict_count && first->verified &&
           (extension_frame(&first->accesses[0].stack) || extension_frame(&first->accesses[1].stack));
}

static void explain_threads(struct finding *finding, struct worker *worker, const struct schedule *schedule,
                            struct limits limits, struct run_traits traits) {
    explain_native_race(finding, worker, schedule, limits);
    /* If the conflict is in the interpreter's own code, the Python code that it runs may tell more. */
    if (has_race_in_extension(finding))
        return;
    struct shadowed shadowed = {.worker = worker, .signature = finding->signature, .limits = limits};
    bool is_shadowed = traits.has_python && schedule->count && schedule->count <= MOST_OVERRIDES &&
                       !interrupted && shadow_failure(&shadowed, schedule);
    if (is_shadowed)
        explain_python_race(finding, &shadowed);
    if (!finding->conflict_count && !traits.has_family && schedule->count && finding->cause_is_general)
        explain_file_race(finding, worker, schedule, limits);
    if (!finding->conflict_count && is_shadowed && traits.has_loop &&
        schedule->count <= MOST_OVERRIDES_FOR_TASKS)
        explain_task_race(finding, &shadowed);
    shadowed_free(&shadowed);
}

void explain_race(struct finding *finding, struct worker *worker, const struct schedule *schedule,
                  struct limits limits, struct run_traits traits) {
    if (traits.has_family)
        explain_file_race(finding, worker, schedule, limits);
    if (!finding->conflict_count)
        explain_threads(finding, worker, schedule, limits, traits);
    show_race(finding);
}

/* Experiments on a failure in shadowed runs, which show what Python code uses. */
#ifndef GS_VERDICT_SHADOW_H
#define GS_VERDICT_SHADOW_H

#include "analysis/uses/uses.h"
#include "verdict/verdict.h"

struct shadowed {
    struct worker *worker;
    const char *signature;
    struct limits limits;
    struct schedule schedule; /* as a shadowed run that failed made it */
    uint64_t *counts;         /* for each override: its thread's count of instructions there, or 0 */
};

/* Finds a schedule that gives the failure in a shadowed run. Returns false if there is none nearby. */
bool shadow_failure(struct shadowed *shadowed, const struct schedule *schedule);
/* Takes that shadowed schedule with more overrides, if the failure still comes then. */
bool add_stalls(struct shadowed *shadowed, const struct schedule *schedule, const struct schedule *more);
void shadowed_free(struct shadowed *shadowed);
/* Runs the schedule with one override moved to before its thread's instruction `count`, or removed for 0. */
struct outcome run_moved(const struct shadowed *shadowed, size_t index, uint64_t count,
                         struct gs_shadow shadow);
/* Whether that run made the moved override. */
bool made_moved(const struct shadowed *shadowed, size_t index, uint64_t count, const struct outcome *outcome);

/* window.c: gives the finding its conflicts in Python code, and a cause from them. A conflict that it
 * verifies replaces the finding's. */
void explain_python_race(struct finding *finding, const struct shadowed *shadowed);
/* task_races.c: the same, if the delays reorder the tasks of an event loop. It changes the last delay. */
void explain_task_race(struct finding *finding, struct shadowed *shadowed);

#endif

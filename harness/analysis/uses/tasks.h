/* Races between the tasks of an event loop, from the uses of a failing run and of a passing one. */
#ifndef GS_ANALYSIS_USES_TASKS_H
#define GS_ANALYSIS_USES_TASKS_H

#include "analysis/uses/uses.h"

/* Gives the finding the conflicts whose order differs between the two runs. If they are all on one thing,
 * that is verified and becomes the cause. */
void explain_tasks(struct finding *finding, const struct uses *failing, const struct uses *passing);

#endif

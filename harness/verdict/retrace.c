/* A log has room for the details of a long run's beginning only, and a timeline is wanted for its end. A run
 * repeats exactly, so it is made again with the trace beginning later. */
#include "verdict/verdict.h"

#define MOST_TRIES 3 /* the later trace may fill the log too, and each try costs a traced run */

void retrace_the_end(struct finding *finding, struct worker *tracer, struct schedule schedule,
                     struct limits limits) {
    for (int i = 0; i < MOST_TRIES && finding->timeline && finding->timeline->retrace_from && !interrupted;
         i++) {
        schedule.plan.trace_from = finding->timeline->retrace_from;
        struct outcome outcome = worker_run(tracer, &schedule, limits);
        if (!fails_with(&outcome, finding->signature))
            return;
        finding_retrace(finding, &outcome);
    }
}

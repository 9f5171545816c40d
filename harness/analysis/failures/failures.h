/* Each kind of failure has two functions. The first gives it its signature and headline. The second tells its
 * story, and claims only what the log shows. Advice that holds for one library only belongs in the table of
 * hints. */
#ifndef GS_ANALYSIS_FAILURES_FAILURES_H
#define GS_ANALYSIS_FAILURES_FAILURES_H

#include "analysis/story/story.h"

void name_double_dealloc(struct failed_run *run);
void tell_double_dealloc(struct failed_run *run);
void name_use_after_free(struct failed_run *run);
void tell_use_after_free(struct failed_run *run);
void name_no_gil(struct failed_run *run);
void tell_no_gil(struct failed_run *run);
void name_wait(struct failed_run *run); /* decides between a deadlock and a hang */
void tell_wait(struct failed_run *run);
void name_crash(struct failed_run *run); /* changes the kind if the fault shows its cause */
void tell_crash(struct failed_run *run);
void name_exception(struct failed_run *run);
void tell_exception(struct failed_run *run);
void name_exit_status(struct failed_run *run);
void tell_exit_status(struct failed_run *run);

/* crash.c, for the kinds that a crash can turn out to be. */
/* The library of the innermost native frame that is the program's own, or else "python" or "". */
char *culprit_module(const struct failed_run *run);
char *cause_at_exit(struct failed_run *run);
const char *innermost_function(const struct stack *stack);
const struct gs_unload_record *unloaded_library(const struct failed_run *run);

/* wait_causes.c */
struct wait_graph;
struct waiter;
char *describe_lock(struct failed_run *run, const struct wait_graph *graph, const struct waiter *waiter);
char *place_of_waiter(struct failed_run *run, const struct waiter *waiter);
char *cause_of_wait(struct failed_run *run, const struct wait_graph *graph);

/* lost_reference.c */
/* Advice on how threads can lose a reference; NULL unless several ran without a GIL. */
const char *advice_without_gil(const struct failed_run *run);
/* A whole cause with that advice; NULL unless the failing thread lost the object to another one. */
char *cause_without_gil(struct failed_run *run);

/* fingerprint.c: for a finding that has its signature. */
char *fingerprint_of(struct failed_run *run);

/* timeouts.c: how to say that a stall made one of the program's timeouts expire; NULL if nothing suggests it.
 */
char *suspect_a_timeout(struct failed_run *run);

#endif

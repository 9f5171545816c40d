/* From a failed run to a finding that can be believed: controls, shrinking, and a confirmed replay. */
#ifndef GS_VERDICT_VERDICT_H
#define GS_VERDICT_VERDICT_H

#include "analysis/explain.h"
#include "verdict/replay.h"

/* What a run was made of, which decides the controls and the experiments that apply to it. */
struct run_traits {
    bool has_python;
    bool has_loop;   /* an event loop */
    bool has_family; /* its processes took turns */
};

/* A failure as the search met it. */
struct failure {
    struct finding finding;
    struct replay replay; /* as it happened, not shrunk */
    double seconds;
    double skipped;   /* seconds of sleep, which would be real on the real clock */
    bool at_limit;    /* a limit ended the run, so each repetition may take a whole timeout */
    bool timed_out;   /* that limit was the timeout */
    bool was_cold;    /* its run was a new process, and not a fork of the snapshot */
    bool was_resumed; /* its run went on from a checkpoint */
    bool drew_entropy;
    bool may_be_race_in_set_up; /* it came with threads before the snapshot, where no schedule applies */
    struct run_traits traits;
};

#define OTHER_SCHEDULES 16 /* a failure is taken not to be a race only if all of these fail too */

/* What a verdict must know of the search that met the failure. */
struct circumstances {
    const char *out;
    unsigned jobs;
    bool timeout_is_given;  /* the user gave the timeout, so it is never changed */
    bool has_passed;        /* run 1 has passed, in this setting or in an earlier one */
    bool is_in_audit;       /* The script is one of the many in which an audit calls methods at once. */
    bool can_wait;          /* If this failure is unsteady, there is time to look for a steadier one. */
    struct worker *resumed; /* It has made the failed run, and makes runs like it more quickly; or NULL. */
    void (*progress)(void *listener, const char *activity); /* may be NULL */
    void *listener;
    struct gs_plan first_run, other_runs[OTHER_SCHEDULES];
};

/* What the controls conclude about a failure. From CURED_BY_WHOLE_RUNS on, gilstress itself caused the
 * failure, and the named setting cures it. */
enum ruling {
    FAILURE_STANDS,
    /* It needs a stop, and new processes do not repeat it alike. What a race does after it has spoilt memory
     * depends on what lay there, and another schedule often shows the same race more steadily. */
    FAILURE_IS_UNSTEADY,
    FAILURE_NEEDS_DELAY, /* It needs a long stall, and --excuse-delays is given. */
    FAILURE_WAS_SLOW_RUN,
    FAILURE_ENDS_WHEN_RELEASED, /* a hang that ends once threads run freely, and has no cure left */
    FAILURE_IS_LEFT_OVER,       /* an earlier run left a file or the like, which no setting removes */
    CURED_BY_WHOLE_RUNS,
    CURED_BY_ONE_JOB,
    CURED_BY_COLD_RUNS,
    CURED_BY_REAL_CLOCK,
    CURED_BY_REAL_ENTROPY,
    CURED_BY_PATIENCE,
    CURED_BY_CHAOS,
    RULINGS
};

/* controls.c. `worker` is the one that met the failure, and `schedule` the smallest known to give it. */
struct control {
    struct failure *failure;
    struct worker *worker;
    const struct circumstances *circumstances;
    const struct schedule *schedule;
};
enum ruling control_hang(const struct control *control);
/* For a failure that a new process has not repeated. */
enum ruling control_unrepeated(const struct control *control);
/* For a failure that a new process has repeated. */
enum ruling control_repeated(const struct control *control);
enum ruling control_chaos(const struct control *control);
/* Gives the finding its suspected timeout as the cause, if the run passes when stalls take no time. */
void test_suspected_timeout(struct finding *finding, struct worker *worker, struct schedule schedule,
                            struct limits limits);

/* confirm.c */
/* Takes over `finding`, which identifies the outcome. */
struct failure failure_from(const struct worker *worker, const struct outcome *outcome, struct limits limits,
                            struct finding finding);
/* Shrinks the failure on `worker` and puts it through the controls. If it stands, confirms, explains and
 * saves it. */
enum ruling settle_failure(struct failure *failure, struct worker *worker,
                           const struct circumstances *circumstances);
/* For runs that only repeat, or nearly repeat, one that took so many seconds. */
struct limits limits_to_repeat(struct limits limits, double seconds);
void count_forced_events(const struct schedule *schedule, struct finding *finding);

/* save.c: writes the replay and the output under `out`, and puts their names in the finding. A failure may be
 * saved more than once, and the later files then replace the earlier ones. A file that cannot be written
 * is reported on standard error, and its name stays NULL. */
void save_failure(struct failure *failure, const struct target *target, const char *out);
/* Removes those files again. */
void unsave_failure(struct failure *failure);
/* Saves one more file of a saved failure, and gives its name; NULL if it or the replay was not written. */
char *save_beside_replay(const struct finding *finding, const char *suffix, const void *data, size_t size);
/* Whether save_failure() or save_beside_replay() has failed to write a file. */
bool a_file_was_lost(void);

/* retrace.c: if the finding's timeline lacks the end of the run, traces the run again from a later step. */
void retrace_the_end(struct finding *finding, struct worker *tracer, struct schedule schedule,
                     struct limits limits);

/* shrink.c */
/* A stall that stands in for switches lasts max_stall divided by this, which leaves time for other stalls. */
#define STALL_SHARE 8
/* Leaves in `schedule` the fewest overrides found that still give the failure with this fingerprint. The
 * caller has tried the empty schedule. */
void shrink(struct worker *worker, struct schedule *schedule, const char *fingerprint, struct limits limits);
/* Whether the override takes the turn from a thread that could have gone on. */
bool can_be_stall(const struct gs_override *override);
/* Gives each override its context and its visit, by which a changed schedule still finds it. */
void count_visits(struct worker *worker, struct schedule *schedule, struct limits limits);

/* experiments.c */
struct run_traits traits_of(const struct outcome *outcome);
/* False for a deadlock, or a failure at exit, that shows its cause by itself. */
bool needs_experiments(const struct finding *finding);
/* Gives the finding the conflicts, the window and the cause that experiments on its schedule show. */
void explain_race(struct finding *finding, struct worker *worker, const struct schedule *schedule,
                  struct limits limits, struct run_traits traits);
/* file_races.c: gives the finding its conflicts, and a cause from them, if its stalls reorder uses of a file.
 */
void explain_file_race(struct finding *finding, struct worker *worker, const struct schedule *schedule,
                       struct limits limits);
/* races.c: gives the finding its conflicts, and a cause from them, if its schedule preempts native code. */
void explain_native_race(struct finding *finding, struct worker *worker, const struct schedule *schedule,
                         struct limits limits);

#endif

/* A campaign: runs of one target until a budget ends, and then for each distinct failure a small replay
 * that a new process has confirmed. */
#ifndef GS_CAMPAIGN_H
#define GS_CAMPAIGN_H

#include "campaign/replay.h"

#define DEFAULT_SECONDS 10.0
#define FIRST_RUN_LIMIT 60.0 /* seconds for the unstressed run, from which the others get their limit */

enum mode { MODE_CONTROLLED, MODE_CHAOS, MODE_UNSTATED };

/* A late run starts from a snapshot at the first thread. */
enum run_kind { RUN_WHOLE, RUN_LATE, RUN_IN_CHAOS, RUN_KINDS };
#define OPENING_RUNS 8 /* are whole, and often go through exit, whatever that costs */

struct search {
    uint64_t runs; /* 0: no limit */
    double seconds;
    uint64_t seed;
    unsigned jobs, shard, shards; /* `shard` counts from 0 */
    bool keep_going;
    bool only_detect; /* a failure is neither shrunk nor confirmed, and gets no replay */
    enum mode mode;
    enum finalize_choice finalize;
    enum gs_strategy_id strategy; /* GS_STRATEGY_GIVEN: all of them in turn */
    uint32_t gc_threshold;
    struct limits limits;        /* a timeout of 0: from the unstressed run */
    struct gs_settings settings; /* the mode and what belongs to the target are filled in later */
    struct strings ignored;      /* signatures */
    const struct schedule *near; /* a failure that this code, or older code, had; may be NULL */
    struct fuzzer *fuzzer;       /* not NULL: it gives each run after the first */
    const char *out;
    void (*progress)(const struct target_result *so_far, const char *activity);

    bool timeout_is_given; /* by the user, so that it is never changed */
    bool never_late;
    bool has_passed; /* run 1 has, in this setting or in an earlier one */

    /* Calibration sets these. */
    bool suits_chaos, late;
    unsigned finalize_every;
};

/* campaign.c. `result` has its name and expectation already. */
void run_campaign(struct target *target, const struct search *search, struct target_result *result);

/* calibrate.c: the limit for stressed runs of a program whose unstressed run takes that long. */
double timeout_after(double seconds);

/* plan.c: what run `number`, from 1, is. It depends on nothing but the search's seed, pins and calibration.
 */
struct schedule plan_run(const struct search *search, uint64_t number);
enum run_kind kind_of_run(const struct search *search, uint64_t number);
/* One in so many runs goes through exit, so that those get a quarter of the time. */
unsigned finalize_interval(const struct gs_profile *profile);
bool is_worth_starting_late(const struct gs_profile *profile);
/* The child of a passing run that predicted a lock inversion; false if that run is to have none. */
bool plan_steered_run(const struct outcome *parent, uint64_t number, struct schedule *child);

/* coverage.c */
struct coverage;
struct coverage *coverage_new(void);
void coverage_free(struct coverage *coverage);
void coverage_add(struct coverage *coverage, struct target_result *result, const struct outcome *outcome);
/* Takes only the lock orders that a run saw, for one that is not counted. */
void coverage_add_lock_orders(struct coverage *coverage, const struct outcome *outcome);
/* Adds the run's warnings, notes and counts, except those that need a struct coverage. */
void note_coverage(struct target_result *result, const struct outcome *outcome);
/* Adds what can be said only once all runs are made. */
void coverage_conclude(const struct coverage *coverage, struct target_result *result);

/* A failure as the search met it. */
struct failure {
    struct finding finding;
    struct replay replay; /* as it happened, not shrunk */
    double seconds;
    double skipped; /* seconds of sleep, which would be real on the real clock */
    bool at_limit;  /* each repetition takes a whole timeout */
    bool timed_out; /* the limit was that of time */
    bool was_cold;  /* its run was no fork */
    bool drew_entropy;
    bool may_be_race_in_set_up; /* where no schedule has a say */
    bool has_python;
};

/* What the controls make of a failure. From CURED_BY_WHOLE_RUNS on, we caused it, and that setting cures it.
 */
enum ruling {
    FAILURE_STANDS,
    FAILURE_WAS_SLOW_RUN,
    FAILURE_ENDS_WHEN_RELEASED, /* a hang, though the clock is real already */
    FAILURE_IS_LEFT_OVER,       /* from an earlier run, whose files or the like no setting takes away */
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
    const struct search *search;
    const struct schedule *schedule;
};
enum ruling control_hang(const struct control *control);
/* For a failure that a new process has not repeated. */
enum ruling control_unrepeated(const struct control *control);
/* For one that it has repeated. */
enum ruling control_repeated(const struct control *control);
enum ruling control_chaos(const struct control *control);
/* Gives the finding its suspected timeout as the cause, if the run passes when stalls take no time. */
void test_suspected_timeout(struct finding *finding, struct worker *worker, struct schedule schedule,
                            struct limits limits);

/* cures.c */
/* Tells the user of a failure that does not stand, and changes the search to the setting that cures it, if
 * there is one. Returns whether the search must start again in that setting. */
bool apply_ruling(enum ruling ruling, const struct finding *finding, struct search *search,
                  struct target_result *result);

/* confirm.c */
/* Takes over `finding`, which identifies the outcome. */
struct failure failure_from(const struct worker *worker, const struct outcome *outcome, struct limits limits,
                            struct finding finding);
/* Shrinks it on `worker`, puts it through the controls, and if it stands, confirms, explains and saves it. */
enum ruling settle_failure(struct failure *failure, struct worker *worker, const struct search *search);
void count_forced_events(const struct schedule *schedule, struct finding *finding);

/* save.c: writes the replay and the output under `out`, and puts their names in the finding. A failure may be
 * saved more than once, and the later files then replace the earlier ones. A file that cannot be written
 * is reported on standard error, and its name stays NULL. */
void save_failure(struct failure *failure, const struct target *target, const char *out);
/* Saves one more file of a saved failure, and gives its name; NULL if it or the replay was not written. */
char *save_beside_replay(const struct finding *finding, const char *suffix, const void *data, size_t size);
/* Whether either of those two has failed to write a file. */
bool a_file_was_lost(void);

/* retrace.c: makes the run again where the finding's timeline lacks its end. */
void retrace_the_end(struct finding *finding, struct worker *tracer, struct schedule schedule,
                     struct limits limits);

/* shrink.c */
/* Leaves in `schedule` the fewest overrides found that still give the failure with this fingerprint. The
 * caller has tried the empty schedule. */
void shrink(struct worker *worker, struct schedule *schedule, const char *fingerprint, struct limits limits);
/* `id` is a signature or a fingerprint. */
bool fails_with(const struct outcome *outcome, const char *id);

#endif

/* A campaign: runs of one target until a budget ends, and then for each distinct failure a small replay
 * that a new process has confirmed. */
#ifndef GS_SEARCH_CAMPAIGN_H
#define GS_SEARCH_CAMPAIGN_H

#include "verdict/verdict.h"

#define DEFAULT_SECONDS 10.0
#define FIRST_RUN_LIMIT 60.0 /* seconds for the unstressed run, from which the others get their limit */
#define SLOWDOWN_ALLOWED 20  /* times run 1; switches and collections can slow a run that much */

enum native_races { NATIVE_RACES_UNSTATED, NATIVE_RACES_ON, NATIVE_RACES_OFF };
enum mode { MODE_CONTROLLED, MODE_CHAOS, MODE_UNSTATED };

/* A late run starts from a snapshot at the first thread, and a resumed one from a checkpoint. */
enum run_kind { RUN_WHOLE, RUN_LATE, RUN_RESUMED, RUN_IN_CHAOS, RUN_KINDS };
/* The first runs of a search often go through exit, whatever that costs. They are whole, unless that costs
 * very much. */
#define OPENING_RUNS 8
#define EVENTS_FOR_A_FORK 8000 /* a fork and its page faults take about as long as this many events */

/* The points at which runs stall to aim at races on files, the likeliest first. */
struct file_tries {
    struct file_try {
        struct gs_override first, second; /* The second may be all zero. */
    } * items;
    size_t count;
};

struct search {
    uint64_t runs; /* 0: no limit */
    double seconds;
    uint64_t seed;
    unsigned jobs, shard, shards; /* `shard` counts from 0 */
    bool keep_going;
    bool excuses_delays;
    bool is_for_extensions; /* The Python code is ours, and only drives them. */
    bool only_detect;       /* a failure is neither shrunk nor confirmed, and gets no replay */
    enum mode mode;
    enum native_races native_races;
    enum finalize_choice finalize;
    enum gs_strategy_id strategy; /* GS_STRATEGY_GIVEN: all of them in turn */
    uint32_t gc_threshold;
    struct limits limits;        /* a timeout of 0: from the unstressed run */
    struct gs_settings settings; /* the mode and what belongs to the target are filled in later */
    struct strings ignored;      /* signatures */
    const struct schedule *near; /* a schedule that has failed before, to search near; may be NULL */
    struct worker *template;     /* of a series, which lends it to a search on one job; else NULL */
    const char *out;
    void (*progress)(const struct target_result *so_far, const char *activity);

    bool timeout_is_given; /* the user gave the timeout, so it is never changed */
    bool never_late;
    bool has_passed; /* run 1 has passed, in this setting or in an earlier one */

    /* Calibration sets these. */
    bool late;
    unsigned whole_runs;         /* So many come before the first late or resumed one. */
    unsigned resumes_but_every;  /* not 0: all runs are resumed but for one in so many */
    enum run_kind kind_of_tries; /* the quickest that leaves out none of the threads' own work */
    unsigned finalize_every;
    unsigned lingering; /* as in the profile */
    struct aim *aim;    /* or NULL */
    struct file_tries file_tries;
};

static inline bool wants_native_races(const struct search *search) {
    return search->native_races != NATIVE_RACES_OFF && search->mode != MODE_CHAOS &&
           search->settings.max_stall;
}

/* One run, as a source plans it. */
struct run {
    uint64_t number; /* from 1 */
    unsigned job;
    struct worker *const *workers; /* the job's, one for each enum run_kind */
    struct worker *worker;         /* The source chooses one of those, */
    struct schedule schedule;      /* and gives the schedule, which the campaign frees. */
};

/* What to run next. Several jobs call next() and observe() at once, each for a run of its own. */
struct source {
    void *state;
    /* Returns false if this job has no more to run. Run 1 must force nothing, since calibration rests on it.
     */
    bool (*next)(void *state, const struct search *search, struct run *run);
    /* Sees a run's outcome, and may replace it by that of a simpler run which fails alike. To ask for one
     * more run under the same number, it puts a new schedule into `run` and returns true. That extra run is
     * not observed. */
    bool (*observe)(void *state, const struct search *search, struct run *run, struct outcome *outcome);
    bool allows_late_runs; /* and resumed ones */
    bool allows_aim;
    bool allows_native_tries; /* One that fails is observed too, with the plan that it had. */

    /* The next three may be NULL. prepare() comes before run 1, and returns false if the target cannot be
     * tested. */
    bool (*prepare)(struct worker *worker, struct search *search, struct problem *problem);
    /* Stands in for settle_failure(). */
    enum ruling (*settle)(struct failure *failure, struct worker *worker,
                          const struct circumstances *circumstances);
    /* Says what was searched, once the search is over. */
    void (*conclude)(const struct target *target, const struct search *search, struct target_result *result);
};

/* seeded.c: the ordinary search, in which a run follows from the seed and its number. */
extern const struct source seeded_source;

/* campaign.c. `result` has its name and expectation already. */
void run_campaign(struct target *target, const struct search *search, const struct source *source,
                  struct target_result *result);

/* calibrate.c: the limit for stressed runs of a program whose unstressed run takes that long. */
double timeout_after(double seconds);

/* plan.c: the schedule of run `number`, from 1. It depends only on the search's seed, options and
 * calibration. */
struct schedule plan_run(const struct search *search, uint64_t number);
enum run_kind kind_of_run(const struct search *search, uint64_t number);
/* One in so many runs goes through exit, so that those get a quarter of the time. */
unsigned finalize_interval(const struct gs_profile *profile);
/* The events of the profile's run, without its exit where that can be left out. */
uint64_t events_of(const struct gs_profile *profile);
/* The child of a passing run that predicted a lock inversion; false if that run is to have none. */
bool plan_steered_run(const struct outcome *parent, uint64_t number, struct schedule *child);

/* jobs.c: makes a run or a try in the quickest way that suits it. */
struct outcome make_search_run(const struct search *search, struct worker *worker,
                               const struct schedule *schedule, struct limits limits);

/* delays.c: whether the failure is an exception that goes away when its stalls take no time. */
bool needs_a_delay(const struct failure *failure, struct worker *worker);

/* aim.c: runs that aim at conflicts in Python code. */
/* NULL if there is nothing to aim at. `first` is run 1. */
struct aim *aim_new(const struct search *search, const struct outcome *first);
/* Changes the plan of run `number` if that is to be an aimed one, after making the surveys that are due on
 * `worker`. Any job may call it, also with a NULL aim. */
void aim_run(struct aim *aim, struct worker *worker, uint64_t number, struct gs_plan *plan);
void aim_observe(struct aim *aim, const struct outcome *outcome);
/* The spots of the first conflicts that were known at that run. */
void aim_list_spots(struct aim *aim, uint64_t number, struct gs_watched_spots *watched);
/* Adds its counts to the result, and frees it. */
void aim_conclude(struct aim *aim, struct target_result *result);

/* file_tries.c */
struct file_tries file_tries_of(const struct outcome *first_run);
/* Replaces the schedule of run `number`, if that run is to aim at a race on a file. */
void plan_file_try(const struct search *search, uint64_t number, struct schedule *schedule);

/* coverage.c */
struct coverage;
struct coverage *coverage_new(void);
void coverage_free(struct coverage *coverage);
void coverage_add(struct coverage *coverage, struct target_result *result, const struct outcome *outcome);
/* For a run that is not counted: takes only the lock orders that it saw. */
void coverage_add_lock_orders(struct coverage *coverage, const struct outcome *outcome);
/* Adds what can be said only once all runs are made. */
void coverage_conclude(const struct coverage *coverage, struct target_result *result);

/* cures.c */
/* Tells the user of a failure that does not stand, and changes the search to the setting that cures it, if
 * there is one. Returns whether the search must start again in that setting. */
bool apply_ruling(enum ruling ruling, const struct finding *finding, struct search *search,
                  struct target_result *result);

#endif

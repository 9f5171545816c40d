/* A worker makes runs of one target, one at a time: it starts the program, waits for its snapshot, and
 * watches each run. One thread uses it at a time. */
#ifndef GS_WORKERS_WORKER_H
#define GS_WORKERS_WORKER_H

#include "protocol/outcome.h"
#include "target/target.h"
#include "workers/scratch.h"

#include <sys/types.h>

#define OUTPUT_LIMIT_MB 64
#define SET_UP_LIMIT 120.0 /* seconds, unless the run's own limit is longer */

/* What a run is a function of, beside the settings. */
struct schedule {
    struct gs_plan plan;
    struct gs_override *overrides;
    size_t count;
};

struct limits {
    double timeout; /* seconds; 0 for none */
    double memory;  /* megabytes */
};

struct worker {
    const struct target *target;
    struct gs_settings settings;
    const struct gs_profile *profile; /* for the strategies; may be NULL */
    struct strings order;             /* the order of imports in the next run; at first the target's */
    int processor;                    /* or -1 for any */
    bool releases;                    /* all threads run freely once half of the time limit has passed */
    double longest_stillness;         /* not 0: a run also times out after so many seconds without a step */
    /* With a checkpoint, each run goes on from where the run with this plan has got to there. */
    struct gs_plan prelude;
    atomic_bool cancelled; /* any thread may set it, to end the current run */

    struct gs_channel *channel;
    int channel_fd, runtime_fd, output[2];
    pid_t reaper; /* 0 while no program is running */
    int lifeline;
    char *scratch;
    bool at_snapshot;
    uint64_t quick_runs; /* asked for since set-up last moved on */
    bool never_borrows;  /* Its runs may not repeat, or one has failed only in borrowed memory. */
    bool needs_nudges;   /* its program has waited or spun where only the watchdog could see it */
    struct {             /* the state at the snapshot, to which each run is reset */
        uint32_t log_size, process_count, execs;
        pid_t pid;
        off_t output[2];
        struct saved_file *scratch;
    } mark;
};

/* Adds to `settings` what follows from the spec. */
struct gs_settings settings_for(const struct spec *spec, struct gs_settings settings);
struct worker *worker_new(const struct target *target, const struct gs_settings *settings, int processor);
void worker_free(struct worker *worker);
/* `profile` must outlive the worker. */
void worker_set_profile(struct worker *worker, const struct gs_profile *profile);
/* Starts the program, if it is not running, and does not wait for it. */
void worker_launch(struct worker *worker);
/* Returns true with the program waiting at its snapshot; else `outcome` says how it ended before that. */
bool worker_prepare(struct worker *worker, struct limits limits, struct outcome *outcome);
struct outcome worker_run(struct worker *worker, const struct schedule *schedule, struct limits limits);
/* The same, but the run may borrow the lender's memory instead of being forked. If it then fails, it is made
 * again as a fork, and that outcome counts. */
struct outcome worker_run_quickly(struct worker *worker, const struct schedule *schedule,
                                  struct limits limits);
/* Lets the program go on from its snapshot to the next one, and forgets what runs have shown of it. */
void worker_move_on(struct worker *worker);
/* Ends the program and all that it started. The next run starts a new one. */
void worker_stop(struct worker *worker);
/* Gives back most of the memory of the last run's access log, which cannot be read afterwards. */
void worker_drop_accesses(struct worker *worker);
/* Why the outcome shows that the target cannot be tested, if it does. */
bool outcome_is_usable(const struct worker *worker, const struct outcome *outcome, struct problem *problem);

/* The schedule that the run turned out to have, with no strategy left in it. */
struct schedule schedule_of(const struct outcome *outcome);
bool schedule_has_stop(const struct schedule *schedule);
void schedule_free(struct schedule *schedule);

/* data.c. Numbers start at 1. */
/* Replaces the bytes with that number, or with 0 stores them under a new one. Returns the number. */
uint32_t data_put(uint32_t number, const struct gs_data *data);
void data_get(uint32_t number, struct gs_data *data);
/* A new number for the same bytes; 0 for 0. */
uint32_t data_copy(uint32_t number);

/* watchdog.c: waits while the channel is in `state`, and returns why it stopped waiting. */
enum ending watch(struct worker *worker, enum gs_state state, struct limits limits);

/* processors.c */
unsigned processor_count(void);
/* A processor that no other worker on this machine has, as far as there are enough. */
int claim_processor(unsigned worker_number);
void move_to_processor(int processor);

#endif

/* A campaign's state, for the search and its calibration. */
#ifndef GS_SEARCH_JOBS_H
#define GS_SEARCH_JOBS_H

#include "search/native.h"
#include "search/stand_in.h"

#include <pthread.h>

#define MOST_DISTINCT_FAILURES 32 /* Past these, the search stops even with --keep-going. */

struct job {
    struct campaign *campaign;
    struct worker *workers[RUN_KINDS];
    uint64_t number; /* of the run that it is making, or 0 */
    pthread_t thread;
};

struct campaign {
    const struct target *target;
    struct search search;
    const struct source *source;
    struct gs_profile *profile, *late_profile, *resumed_profile;
    bool has_untried_shortcut;
    struct native_search *native; /* or NULL */
    struct stand_in *stand_in;    /* or NULL */
    /* The last failure that was unsteady. It is settled for good if the search finds no better one. */
    struct failure *unsteady;
    unsigned unsteady_count;
    double start, deadline;
    struct job *jobs;

    pthread_mutex_t lock; /* guards all below, and each job's number */
    struct target_result *result;
    struct coverage *coverage;
    uint64_t next_number, last_number;
    bool paused; /* A new failure is settled and saved before the search keeps going. */
    struct failure *failures;
    size_t failure_count;
};

/* jobs.c */
/* Asks the source for the run with the job's number. */
bool plan_next(struct job *job, struct run *run);
/* Shows the outcome to the source, counts the run, makes the extra run if the source asks for one, and frees
 * the schedule. */
void account_for(struct campaign *campaign, struct run *run, struct outcome outcome);
bool has_more_runs(const struct campaign *campaign);
/* Makes runs until the budget ends or a new failure is to be settled. */
void search_on_all_jobs(struct campaign *campaign);
void set_cancelled(struct job *job, bool cancelled);
void report_progress(struct campaign *campaign, const char *activity);

/* calibrate.c */
/* Makes run 1. Returns false if the target cannot be tested. */
bool calibrate(struct campaign *campaign, struct target *target);

/* shortcuts.c */
/* `first` is run 1. */
void look_for_shortcuts(struct campaign *campaign, const struct outcome *first);
/* Lets later runs take those shortcuts that prove to change nothing. */
void try_shortcuts(struct campaign *campaign);
/* For the failure of a resumed run. */
bool comes_in_a_whole_run(const struct failure *failure, struct worker *whole);

#endif

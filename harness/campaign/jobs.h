/* A campaign's state, for the search and its calibration. */
#ifndef GS_CAMPAIGN_JOBS_H
#define GS_CAMPAIGN_JOBS_H

#include "campaign/campaign.h"

#include <pthread.h>

struct job {
    struct campaign *campaign;
    struct worker *workers[RUN_KINDS];
    uint64_t number; /* of the run that it is making, or 0 */
    pthread_t thread;
};

struct campaign {
    const struct target *target;
    struct search search;
    struct gs_profile *profile, *late_profile;
    bool late_is_untried;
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

/* campaign.c: counts a run, and makes its steered child if it has one. */
void account_for(struct campaign *campaign, struct worker *worker, struct outcome outcome, uint64_t number);

/* calibrate.c */
/* Makes run 1. Returns false if the target cannot be tested. */
bool calibrate(struct campaign *campaign, struct target *target);
/* Lets later runs start from the first thread, if that proves to change nothing. */
void try_late_snapshot(struct campaign *campaign);

#endif

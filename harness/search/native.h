/* The search inside native code. docs/how-it-works.md has the method.
 *
 * It takes no run number. A run of the ordinary search is followed by a few tries, each of which stops a
 * thread at a conflict, and a failure of one counts as that run's. Which tries follow run k depends only on
 * the seed and on the profiles of the runs up to k. Those are made at fixed numbers, by every shard, and ever
 * more rarely. What a try shows changes no later one. So the tries are the same whatever the jobs and the
 * shards are. */
#ifndef GS_SEARCH_NATIVE_H
#define GS_SEARCH_NATIVE_H

#include "search/campaign.h"

struct native_search;

struct native_try {
    uint64_t number; /* of the run that it follows */
    size_t candidate;
    struct schedule schedule;
};

/* NULL if the search is not to be made. `first` is run 1. */
struct native_search *native_search_new(const struct search *search, const struct outcome *first);
/* Takes the next try that follows this run, after making the profiles that are due on `worker`. Any job may
 * call it. `latest` is the plan of the run, which is used only if a fuzzer made it. */
bool take_native_try(struct native_search *native, struct worker *worker, uint64_t number,
                     const struct gs_plan *latest, struct native_try *next);
/* Makes the try and frees its schedule. Returns true if the outcome is a failure of the program's own. */
bool make_native_try(struct native_search *native, struct worker *worker, struct native_try *next,
                     struct outcome *outcome);
/* Adds its counts and notes to the result, and frees it. */
void native_search_conclude(struct native_search *native, struct target_result *result);

#endif

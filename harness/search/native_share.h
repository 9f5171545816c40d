/* How much of a campaign goes to the search inside native code. That search delays every other finding, so it
 * is eager only where the program's own threads meet in an extension. Elsewhere it is patient: it starts
 * late, and its share grows as the ordinary search goes on finding nothing. No answer depends on the clock.
 */
#ifndef GS_SEARCH_NATIVE_SHARE_H
#define GS_SEARCH_NATIVE_SHARE_H

#include "search/campaign.h"
#include "search/candidates.h"

struct native_share {
    enum { PATIENT, EAGER_FOR_EXTENSIONS, ALWAYS_EAGER } temper;
    uint64_t first_profile; /* the number of the run that it follows */
    uint64_t patience;      /* After so many runs a patient search makes one try for each run. */
    uint64_t profiles;      /* made so far */
    uint64_t promising;     /* candidates in the pool, as those profiles have left it */
    bool has_promise_in_extension;
};

/* `first` is the channel of run 1. */
struct native_share native_share_of(const struct search *search, const struct gs_channel *first);
void share_after_profile(struct native_share *share, const struct pool *pool);
/* The number of the run that the next profile follows, if the last one followed run `number`. */
uint64_t next_profile_after(const struct native_share *share, uint64_t number);
/* How many tries run `number` earns, which may be a fraction. `priority` is the highest in the pool. */
double tries_after_run(const struct native_share *share, uint64_t number, double priority);

#endif

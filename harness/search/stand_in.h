/* Where the processor has no search inside native code, runs in chaos mode stand in for its tries. Like a
 * try, such a run takes no number, and a failure of it counts as that of the run which it follows. */
#ifndef GS_SEARCH_STAND_IN_H
#define GS_SEARCH_STAND_IN_H

#include "search/campaign.h"

struct stand_in;

/* NULL if none is needed. `first` is run 1. */
struct stand_in *stand_in_new(const struct search *search, const struct source *source,
                              const struct outcome *first);
/* Makes a run on `worker`, which is in chaos mode, if one is due after run `number`. Returns true if it
 * failed. Any job may call it. */
bool stand_in_after(struct stand_in *stand_in, struct worker *worker, uint64_t number,
                    struct outcome *outcome);
/* Adds its note to the result, and frees it. */
void stand_in_conclude(struct stand_in *stand_in, struct target_result *result);

#endif

/* Makes any list shorter for as long as a failure stays: overrides, a fuzzer's rules, or modules to import.
 */
#ifndef GS_VERDICT_REDUCE_H
#define GS_VERDICT_REDUCE_H

#include <stdbool.h>
#include <stddef.h>

struct reduction {
    void *list;
    size_t (*length)(const void *list);
    /* Tries the list without the items from `start` up to `end`, and keeps it so if the failure stays. The
     * list may also lose other items by that. Returns false once no more trials are to be made. */
    bool (*try_without)(void *list, size_t start, size_t end);
};

/* One pass, which leaves out halves, then quarters, and at last single items. It works from the end of the
 * list, since an item there has no later one that could depend on it. It never tries the empty list. Returns
 * false if the trials ran out. */
bool reduce_once(struct reduction reduction);
/* Makes passes until no single item can go. */
void reduce(struct reduction reduction);

enum trial { TRIAL_FAILS, TRIAL_PASSES, TRIAL_UNKNOWN };
/* Of `count` experiments, those up to some index fail and the rest pass. Returns the first that passes, or
 * SIZE_MAX. It is quickest where that index is low. */
size_t find_first_pass(size_t count, enum trial (*try)(const void *data, size_t index), const void *data);

#endif

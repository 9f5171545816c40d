/* The wait-for graph of a run that has stopped, from its thread dumps. */
#ifndef GS_ANALYSIS_STORY_WAITS_H
#define GS_ANALYSIS_STORY_WAITS_H

#include "analysis/story/story.h"

struct waiter {
    const struct gs_dump_record *dump;
    struct frames python;
    /* A wait for a lock inside threading.py's join() or wait() counts as a join or a condition. */
    enum gs_wait_kind kind;
    uint32_t owner; /* or 0 */
    bool inferred;  /* the lock records no owner, but that thread alone has its address */
    bool is_handed; /* It took the lock itself, but on behalf of the thread that owns it. */
    bool for_good;  /* it is blocked with no timeout, and has waited long or cannot be woken */
    bool culprit;   /* it is on the cycle, or waits for a lock whose owner is gone */
};

struct wait_graph {
    struct waiter *waiters;
    size_t count, culprits;
    bool all_blocked;
};

static inline bool waits_for_end(const struct waiter *waiter) {
    return waiter->kind == GS_WAIT_JOIN || waiter->kind == GS_WAIT_CHILD;
}

/* What a wait for a Python lock at that stack really is. */
enum gs_wait_kind purpose_of_python_lock(const struct frames *python);
struct wait_graph wait_graph_build(const struct failed_run *run);
/* A cruder graph, which needs no trace and no symbols. Signatures and fingerprints come from it, and so stay
 * the same as the other gets better. */
struct wait_graph wait_graph_for_signature(const struct failed_run *run);
void wait_graph_free(struct wait_graph *graph);
/* The number, from 1, by which the story calls this waiter's lock. It is 0 unless the cycle has several locks
 * to tell apart. */
unsigned lock_number(const struct wait_graph *graph, const struct waiter *waiter);
/* Whether it is on the cycle; or, with no cycle, waits for good for something other than a thread's end. */
bool is_part_of_deadlock(const struct wait_graph *graph, const struct waiter *waiter);
/* The first thread of the cycle that waits for that kind of thing, or for any with GS_WAIT_NONE; or NULL. */
const struct waiter *culprit_waiting_for(const struct wait_graph *graph, enum gs_wait_kind kind);
/* The first thread whose loop has been proved never to end, or NULL. */
const struct waiter *spinner_of(const struct wait_graph *graph);
struct waiter *blocker_of(const struct wait_graph *graph, const struct waiter *waiter);

#endif

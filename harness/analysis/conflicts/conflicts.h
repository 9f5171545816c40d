/* Conflicts in native memory: two accesses to the same bytes from two threads, one of them a write or a free,
 * that nothing orders. Most are harmless. They are where the search stops threads, and are never reported. */
#ifndef GS_ANALYSIS_CONFLICTS_H
#define GS_ANALYSIS_CONFLICTS_H

#include "analysis/conflicts/access_log.h"

struct conflict_side {
    /* Where the thread can be stopped: at the access, or at the last one before it went into libc. For the
     * later side it may be NULL. */
    const struct gs_accessor *accessor;
    bool is_indirect; /* the access is in libc, or is a free */
    uint32_t hit;     /* of that instruction since the anchor, from 1 */
    uint32_t thread;
    struct anchor anchor;
    uint32_t visit; /* how often any thread had passed the anchor's site before */
    enum access_kind kind;
    bool is_atomic, is_on_own_stack;
};

struct conflict {
    struct conflict_side earlier, later;
};

/* Pairs each access of the run's log with the nearest later one that conflicts with it, from the last to the
 * first. Locks, the reference counts of a free-threaded build and memory that has been reused are left out.
 */
void for_each_conflict(const struct gs_channel *channel, void (*visit)(const struct conflict *, void *data),
                       void *data);

#endif

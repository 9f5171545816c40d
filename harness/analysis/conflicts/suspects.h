/* The conflicts around one preemption of a failed run: what the preempted thread did just before and just
 * after it, to memory that the other threads used in between. One of them is likely to be the bug. */
#ifndef GS_ANALYSIS_SUSPECTS_H
#define GS_ANALYSIS_SUSPECTS_H

#include "analysis/conflicts/history.h"

/* Where a thread can be stopped. It outlives the log that it comes from. */
struct position {
    uint32_t thread;
    struct anchor anchor;
    struct gs_instruction instruction; /* Its offset is 0 if there is no such place. */
    uint64_t address;                  /* of the instruction in the observed run */
    uint32_t hit;
    enum gs_stop_moment when;
};

struct suspect_access {
    enum access_kind kind;
    bool is_indirect; /* It is made inside libc or an allocator, and `at` is the last instruction before that.
                       */
    bool is_atomic;
    struct position at, before, after;
};

struct suspect {
    uint64_t address;
    bool is_unguarded; /* The two threads hold no lock in common, and nothing orders them. */
    struct suspect_access own, other;
    /* The block that holds the address came from the run's allocation with this number, counted from 1. It is
     * 0 if the log lacks that allocation. */
    uint32_t allocation;
    uint64_t block_size, offset_in_block;
};

/* What an observed run did. It outlives that run's log. */
struct evidence;
struct evidence *evidence_of(const struct gs_channel *channel);
void evidence_free(struct evidence *evidence);

enum { BEFORE_PREEMPTION, AFTER_PREEMPTION, SIDES };

struct suspects {
    const struct evidence *evidence;
    size_t start, end; /* of the other threads' touches during the preemption */
    /* On each side, the preempted thread's touches that conflict with those, the nearest first. */
    uint32_t *touches[SIDES];
    size_t counts[SIDES];
};

/* `number` is the preemption's index among the overrides that the observed run made. */
struct suspects suspects_of(struct evidence *evidence, uint32_t number, uint32_t thread);
void suspects_free(struct suspects *suspects);
struct suspect_access own_access(const struct suspects *suspects, int side, size_t index);
/* Returns false if the other threads turn out to have used other bytes, or the memory for another object. */
bool describe_suspect(const struct suspects *suspects, int side, size_t index, struct suspect *suspect);

#endif

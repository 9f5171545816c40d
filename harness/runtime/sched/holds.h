/* Which thread holds which lock. The real locks decide who may go on; this table tells detectors and reports
 * who the owner is. */
#ifndef GS_SCHED_HOLDS_H
#define GS_SCHED_HOLDS_H

#include "runtime/sched/thread.h"

struct gs_hold {
    const void *object;
    enum gs_wait_kind kind;
    struct gs_thread *owner; /* NULL once it has ended, or fork() has left it behind */
    uint32_t owner_id;
    uint32_t place; /* where it was taken */
    uint64_t step;  /* and when */

    LIST_ENTRY(gs_hold) of_thread, in_bucket;
};

void gs_hold_add(struct gs_thread *self, const void *object, enum gs_wait_kind kind);
/* Drops one hold on `object`, preferring one of `self`. Returns whether the dropped hold was that of
 * `self`. */
bool gs_hold_drop(struct gs_thread *self, const void *object);
/* A hold on `object`, or NULL. It prefers the hold of a thread other than `waiter`. */
struct gs_hold *gs_hold_find(const void *object, const struct gs_thread *waiter);
void gs_holds_orphan(struct gs_thread *thread);

#endif

#include "runtime/sched/holds.h"

#include "runtime/sched/sched.h"

#define CAPACITY 16384 /* holds; past this, locks still work but have no known owner */
#define BUCKETS 251    /* a prime, so that aligned addresses spread out */

LIST_HEAD(hold_list, gs_hold);
static struct gs_hold pool[CAPACITY];
static size_t pool_used;
static struct hold_list spare, buckets[BUCKETS];

static struct hold_list *bucket_of(const void *object) {
    return &buckets[(uintptr_t)object % BUCKETS];
}

void gs_hold_add(struct gs_thread *self, const void *object, enum gs_wait_kind kind) {
    GS_TELL_OBSERVER(mark, GS_ACCESS_LOCK, object, kind);
    struct gs_hold *hold = LIST_FIRST(&spare);
    if (hold)
        LIST_REMOVE(hold, in_bucket);
    else if (pool_used < CAPACITY)
        hold = &pool[pool_used++];
    else
        return;
    *hold = (struct gs_hold){.object = object,
                             .kind = kind,
                             .owner = self,
                             .owner_id = self->id,
                             .place = self->place,
                             .step = gs_sched.steps};
    LIST_INSERT_HEAD(bucket_of(object), hold, in_bucket);
    LIST_INSERT_HEAD(&self->holds, hold, of_thread);
    if (gs.settings.trace)
        gs_trace(self, GS_MARK_ACQUIRED, object, kind);
}

static struct gs_hold *find(const void *object, const struct gs_thread *thread, bool prefer_own) {
    struct gs_hold *hold, *any = NULL;
    LIST_FOREACH(hold, bucket_of(object), in_bucket) {
        if (hold->object == object && (hold->owner == thread) == prefer_own)
            return hold;
        if (hold->object == object)
            any = hold;
    }
    return any;
}

struct gs_hold *gs_hold_find(const void *object, const struct gs_thread *waiter) {
    return find(object, waiter, false);
}

bool gs_hold_drop(struct gs_thread *self, const void *object) {
    GS_TELL_OBSERVER(mark, GS_ACCESS_UNLOCK, object, 0);
    struct gs_hold *hold = find(object, self, true);
    if (!hold)
        return false;
    if (hold->owner)
        LIST_REMOVE(hold, of_thread);
    LIST_REMOVE(hold, in_bucket);
    LIST_INSERT_HEAD(&spare, hold, in_bucket);
    return hold->owner == self;
}

void gs_holds_orphan(struct gs_thread *thread) {
    for (struct gs_hold *hold; (hold = LIST_FIRST(&thread->holds));) {
        LIST_REMOVE(hold, of_thread);
        hold->owner = NULL;
    }
}

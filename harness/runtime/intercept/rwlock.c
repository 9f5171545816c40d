/* Read-write locks and spinlocks. */
#include "runtime/intercept/intercept.h"
#include "runtime/sched/holds.h"

#include <errno.h>

static int try_lock(void *lock, enum gs_wait_kind kind) {
    return kind == GS_WAIT_READ_LOCK    ? GS_REAL(pthread_rwlock_tryrdlock)(lock)
           : kind == GS_WAIT_WRITE_LOCK ? GS_REAL(pthread_rwlock_trywrlock)(lock)
                                        : GS_REAL(pthread_spin_trylock)(lock);
}

/* glibc holds new readers back behind a waiting writer only for this kind of lock. */
static bool writer_goes_first(const pthread_rwlock_t *lock) {
    if (lock->__data.__flags != PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP)
        return false;
    FOR_EACH_THREAD (thread)
        if (thread->wait && thread->wait->object == lock && thread->wait->kind == GS_WAIT_WRITE_LOCK &&
            thread->wait->deadline == GS_FOREVER)
            return true;
    return false;
}

/* glibc does not record whether a spinlock is shared between processes. */
static bool may_be_shared(const void *lock, enum gs_wait_kind kind) {
    return kind == GS_WAIT_SPINLOCK || ((const pthread_rwlock_t *)lock)->__data.__shared;
}

static int acquire(struct gs_thread *self, void *lock, enum gs_wait_kind kind, uint64_t deadline,
                   const void *caller) {
    gs_lock_point(self, lock, kind, caller);
    if (gs.is_child && may_be_shared(lock, kind))
        gs_forget_inherited_holds(self, lock);
    for (;;) {
        int result = kind == GS_WAIT_READ_LOCK && writer_goes_first(lock) ? EBUSY : try_lock(lock, kind);
        if (result == 0)
            gs_hold_add(self, lock, kind);
        if (result != EBUSY)
            return result;
        const struct gs_hold *hold = gs_hold_find(lock, self);
        if (hold && hold->owner == self && hold->kind == GS_WAIT_WRITE_LOCK)
            return EDEADLK;
        struct gs_wait wait = {.kind = kind, .object = lock, .deadline = deadline};
        if (!hold && deadline > gs_clock.now + GS_SHARED_RECHECK) /* another process has it */
            wait.deadline = gs_clock.now + GS_SHARED_RECHECK;
        if (gs_block(self, &wait) == GS_TIMED_OUT && wait.deadline == deadline)
            return ETIMEDOUT;
    }
}

__attribute__((always_inline)) static inline int try_once(void *lock, enum gs_wait_kind kind) {
    struct gs_thread *self = gs_controlled();
    if (self)
        gs_point(self, GS_EV_LOCK, lock, GS_CALLER);
    int result = try_lock(lock, kind);
    if (self && result == 0)
        gs_hold_add(self, lock, kind);
    return result;
}

static int released(struct gs_thread *self, void *lock, int result, const void *caller) {
    if (self && result == 0) {
        gs_hold_drop(self, lock);
        gs_wake(lock, INT32_MAX);
        gs_point(self, GS_EV_UNLOCK, lock, caller);
    }
    return result;
}

#define RWLOCK_FAMILY(mode, kind)                                                                            \
    GS_EXPORT int pthread_rwlock_##mode##lock(pthread_rwlock_t *lock) {                                      \
        struct gs_thread *self = gs_controlled();                                                            \
        return self ? acquire(self, lock, kind, GS_FOREVER, GS_CALLER)                                       \
                    : GS_REAL(pthread_rwlock_##mode##lock)(lock);                                            \
    }                                                                                                        \
    static int old_clock##mode##lock(pthread_rwlock_t *lock, clockid_t clock, const struct timespec *time) { \
        return GS_REAL(pthread_rwlock_timed##mode##lock)(lock, GS_ON_CLOCK(CLOCK_REALTIME, clock, time));    \
    }                                                                                                        \
    GS_EXPORT int pthread_rwlock_clock##mode##lock(pthread_rwlock_t *lock, clockid_t clock,                  \
                                                   const struct timespec *time) {                            \
        struct gs_thread *self = gs_controlled();                                                            \
        return self && gs_timespec_valid(time) && gs_is_wait_clock(clock)                                    \
                   ? acquire(self, lock, kind, gs_deadline_at(clock, time), GS_CALLER)                       \
                   : GS_REAL_OR(pthread_rwlock_clock##mode##lock, old_clock##mode##lock)(lock, clock, time); \
    }                                                                                                        \
    GS_EXPORT int pthread_rwlock_timed##mode##lock(pthread_rwlock_t *lock, const struct timespec *time) {    \
        return pthread_rwlock_clock##mode##lock(lock, CLOCK_REALTIME, time);                                 \
    }                                                                                                        \
    GS_EXPORT int pthread_rwlock_try##mode##lock(pthread_rwlock_t *lock) {                                   \
        return try_once(lock, kind);                                                                         \
    }

RWLOCK_FAMILY(rd, GS_WAIT_READ_LOCK)
RWLOCK_FAMILY(wr, GS_WAIT_WRITE_LOCK)

GS_EXPORT int pthread_rwlock_unlock(pthread_rwlock_t *lock) {
    struct gs_thread *self = gs_controlled();
    return released(self, lock, GS_REAL(pthread_rwlock_unlock)(lock), GS_CALLER);
}

GS_EXPORT int pthread_spin_lock(pthread_spinlock_t *lock) {
    struct gs_thread *self = gs_controlled();
    return self ? acquire(self, (void *)lock, GS_WAIT_SPINLOCK, GS_FOREVER, GS_CALLER)
                : GS_REAL(pthread_spin_lock)(lock);
}

GS_EXPORT int pthread_spin_trylock(pthread_spinlock_t *lock) {
    return try_once((void *)lock, GS_WAIT_SPINLOCK);
}

GS_EXPORT int pthread_spin_unlock(pthread_spinlock_t *lock) {
    struct gs_thread *self = gs_controlled();
    return released(self, (void *)lock, GS_REAL(pthread_spin_unlock)(lock), GS_CALLER);
}

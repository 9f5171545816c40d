/* Mutexes. */
#include "runtime/intercept/intercept.h"
#include "runtime/sched/holds.h"

#include <errno.h>

#define KIND_SHARED 128 /* glibc's PTHREAD_MUTEX_PSHARED_BIT, also set on robust mutexes */
#define OWNER_DIED 0x40000000

struct gs_gil gs_gil;

static bool is_free(const struct gs_wait *wait) {
    int word = ((const volatile pthread_mutex_t *)wait->object)->__data.__lock;
    return word == 0 || (word & OWNER_DIED);
}

static enum gs_reach reach(const struct gs_wait *wait) {
    return gs_hold_find(wait->object, NULL) ? GS_REACH_FAMILY : GS_REACH_WORLD;
}

void gs_lock_point(struct gs_thread *self, const void *lock, enum gs_wait_kind kind, const void *caller) {
    gs_point(self, GS_EV_LOCK, lock, caller);
    gs_intercept_hooks.will_lock(self, lock, kind);
}

/* Tries the mutex, but with the result that pthread_mutex_lock() would give its own owner, such as EDEADLK. A
 * timed lock with a deadline in the past gives that result, and never waits. */
static int try_as_lock_would(pthread_mutex_t *mutex) {
    int result = GS_REAL(pthread_mutex_trylock)(mutex);
    if (result == EBUSY && mutex->__data.__owner == *gs_thread_tid(gs_self))
        result = GS_REAL(pthread_mutex_timedlock)(mutex, &(struct timespec){-1, 0});
    return result == ETIMEDOUT ? EBUSY : result;
}

/* A thread gets a new id at a fork, and its holds keep the old one. That tells which holds were inherited. */
void gs_forget_inherited_holds(struct gs_thread *self, const void *lock) {
    const struct gs_hold *hold;
    while (gs.is_child && (hold = gs_hold_find(lock, NULL)) &&
           (!hold->owner || hold->owner->id != hold->owner_id))
        gs_hold_drop(hold->owner ? hold->owner : self, lock);
}

int gs_mutex_acquire(struct gs_thread *self, pthread_mutex_t *mutex, uint64_t deadline) {
    int result;
    if (gs.is_child && (mutex->__data.__kind & KIND_SHARED))
        gs_forget_inherited_holds(self, mutex);
    while ((result = try_as_lock_would(mutex)) == EBUSY) {
        bool shared = (mutex->__data.__kind & KIND_SHARED) || mutex == gs_gil.mutex;
        struct gs_wait wait = {.kind = GS_WAIT_MUTEX,
                               .object = mutex,
                               .deadline = deadline,
                               .is_over = shared ? is_free : NULL,
                               .reach = reach};
        if (gs_block(self, &wait) == GS_TIMED_OUT)
            return ETIMEDOUT;
    }
    if ((result == 0 || result == EOWNERDEAD) && mutex != gs_gil.mutex)
        gs_hold_add(self, mutex, GS_WAIT_MUTEX);
    return result;
}

int gs_mutex_release(struct gs_thread *self, pthread_mutex_t *mutex) {
    int result = GS_REAL(pthread_mutex_unlock)(mutex);
    if (result == 0 && mutex != gs_gil.mutex) {
        gs_hold_drop(self, mutex);
        gs_wake(mutex, 1);
    }
    return result;
}

GS_EXPORT int pthread_mutex_lock(pthread_mutex_t *mutex) {
    if (mutex == gs_gil.mutex)
        return gs_intercept_hooks.lock_gil_mutex(GS_CALLER, __builtin_frame_address(0));
    if (mutex == gs_gil.switch_mutex && gs_gil_is_ours())
        return 0;
    struct gs_thread *self = gs_controlled();
    if (!self)
        return GS_REAL(pthread_mutex_lock)(mutex);
    gs_lock_point(self, mutex, GS_WAIT_MUTEX, GS_CALLER);
    gs_intercept_hooks.uses_lock(mutex, "a mutex");
    return gs_mutex_acquire(self, mutex, GS_FOREVER);
}

GS_EXPORT int pthread_mutex_unlock(pthread_mutex_t *mutex) {
    if (mutex == gs_gil.mutex)
        return gs_intercept_hooks.unlock_gil_mutex();
    if (mutex == gs_gil.switch_mutex && gs_gil_is_ours())
        return 0;
    struct gs_thread *self = gs_controlled();
    if (!self)
        return GS_REAL(pthread_mutex_unlock)(mutex);
    gs_intercept_hooks.uses_lock(mutex, "a mutex");
    int result = gs_mutex_release(self, mutex);
    gs_point(self, GS_EV_UNLOCK, mutex, GS_CALLER);
    return result;
}

GS_EXPORT int pthread_mutex_trylock(pthread_mutex_t *mutex) {
    struct gs_thread *self = gs_controlled();
    if (self)
        gs_point(self, GS_EV_LOCK, mutex, GS_CALLER);
    int result = GS_REAL(pthread_mutex_trylock)(mutex);
    if (self && (result == 0 || result == EOWNERDEAD))
        gs_hold_add(self, mutex, GS_WAIT_MUTEX);
    return result;
}

static int old_clocklock(pthread_mutex_t *mutex, clockid_t clock, const struct timespec *time) {
    return GS_REAL(pthread_mutex_timedlock)(mutex, GS_ON_CLOCK(CLOCK_REALTIME, clock, time));
}

GS_EXPORT int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock, const struct timespec *time) {
    struct gs_thread *self = gs_controlled();
    if (!self || !gs_timespec_valid(time) || !gs_is_wait_clock(clock))
        return GS_REAL_OR(pthread_mutex_clocklock, old_clocklock)(mutex, clock, time);
    gs_point(self, GS_EV_LOCK, mutex, GS_CALLER);
    return gs_mutex_acquire(self, mutex, gs_deadline_at(clock, time));
}

GS_EXPORT int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *time) {
    return pthread_mutex_clocklock(mutex, CLOCK_REALTIME, time);
}

static void forget(pthread_mutex_t *mutex) {
    struct gs_thread *self = gs_controlled();
    if (self) {
        gs_hold_drop(self, mutex);
        gs_intercept_hooks.forgets_lock(mutex);
    }
}

GS_EXPORT int pthread_mutex_init(pthread_mutex_t *mutex, const pthread_mutexattr_t *attributes) {
    forget(mutex);
    return GS_REAL(pthread_mutex_init)(mutex, attributes);
}

GS_EXPORT int pthread_mutex_destroy(pthread_mutex_t *mutex) {
    int result = GS_REAL(pthread_mutex_destroy)(mutex);
    if (result == 0)
        forget(mutex);
    return result;
}

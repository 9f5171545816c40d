/* POSIX semaphores, of which CPython makes its locks. */
#include "runtime/intercept/intercept.h"
#include "runtime/sched/holds.h"

#include <errno.h>
#include <semaphore.h>

#define SIGNAL 2 /* see taker_of(); the id of a thread is odd */

static int value_of(const void *semaphore) {
    int value = 0;
    sem_getvalue((sem_t *)semaphore, &value);
    return value;
}

static bool is_shared(const sem_t *semaphore) {
    return ((const int *)semaphore)[2] != 0; /* glibc's `private` field, after a 64-bit count */
}

static bool is_positive(const struct gs_wait *wait) {
    return value_of(wait->object) > 0;
}

static void hint_if_shared(const sem_t *semaphore) {
    if (is_shared(semaphore))
        gs_sched.hint = GS_HINT_SHARED;
}

/* Who last took a shared semaphore down to 0, if nobody has posted it since. Processes may map the semaphore
 * at different addresses, so that is kept inside it, in a word that glibc does not use. */
static volatile uint32_t *taker_of(const sem_t *semaphore) {
    enum { FIRST_SPARE_WORD = 4 };
    return (uint32_t *)semaphore + FIRST_SPARE_WORD;
}

static uint32_t owner(const struct gs_wait *wait) {
    return *taker_of(wait->object) == SIGNAL ? 0 : *taker_of(wait->object);
}

static enum gs_wait_kind kind_of(const void *caller) {
    return gs_intercept_hooks.is_interpreter_code(caller) ? GS_WAIT_PYTHON_LOCK : GS_WAIT_SEMAPHORE;
}

/* A semaphore has no owner. The thread that takes the last unit is recorded as holding it, since that thread
 * is likely to post it again. */
static int try_take(struct gs_thread *self, sem_t *semaphore, enum gs_wait_kind kind) {
    if (GS_REAL(sem_trywait)(semaphore) != 0)
        return -1;
    if (value_of(semaphore) == 0 && !is_shared(semaphore))
        gs_hold_add(self, semaphore, kind);
    else if (value_of(semaphore) == 0 && *taker_of(semaphore) != SIGNAL)
        *taker_of(semaphore) = self->id;
    return 0;
}

static int take(struct gs_thread *self, sem_t *semaphore, uint64_t deadline, const void *caller) {
    struct gs_wait wait = {.kind = kind_of(caller),
                           .object = semaphore,
                           .lock = self->lock_wanted,
                           .deadline = deadline,
                           .interruptible = true,
                           .restartable = deadline == GS_FOREVER,
                           .is_over = is_shared(semaphore) ? is_positive : NULL,
                           .reach = gs_reaches_family,
                           .owner = is_shared(semaphore) ? owner : NULL};
    hint_if_shared(semaphore);
    gs_interruptible_point(self, GS_EV_WAIT, semaphore, caller);
    int saved_errno = errno;
    for (pthread_testcancel(); try_take(self, semaphore, kind_of(caller)) != 0;
         gs_test_cancel_after_wait(semaphore)) {
        enum gs_woke woke = gs_block(self, &wait);
        if (woke != GS_WOKEN && value_of(semaphore) == 0) {
            errno = woke == GS_TIMED_OUT ? ETIMEDOUT : EINTR;
            return -1;
        }
    }
    errno = saved_errno;
    return 0;
}

GS_EXPORT int sem_wait(sem_t *semaphore) {
    struct gs_thread *self = gs_controlled();
    return self ? take(self, semaphore, GS_FOREVER, GS_CALLER) : GS_REAL(sem_wait)(semaphore);
}

static int old_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *time) {
    return GS_REAL(sem_timedwait)(semaphore, GS_ON_CLOCK(CLOCK_REALTIME, clock, time));
}

GS_EXPORT int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *time) {
    struct gs_thread *self = gs_controlled();
    return self && gs_timespec_valid(time) && gs_is_wait_clock(clock)
               ? take(self, semaphore, gs_deadline_at(clock, time), GS_CALLER)
               : GS_REAL_OR(sem_clockwait, old_clockwait)(semaphore, clock, time);
}

GS_EXPORT int sem_timedwait(sem_t *semaphore, const struct timespec *time) {
    struct gs_thread *self = gs_controlled();
    return self && gs_timespec_valid(time)
               ? take(self, semaphore, gs_deadline_at(CLOCK_REALTIME, time), GS_CALLER)
               : GS_REAL(sem_timedwait)(semaphore, time);
}

GS_EXPORT int sem_trywait(sem_t *semaphore) {
    struct gs_thread *self = gs_controlled();
    if (!self)
        return GS_REAL(sem_trywait)(semaphore);
    hint_if_shared(semaphore);
    gs_point(self, GS_EV_LOCK, semaphore, GS_CALLER);
    /* CPython tries each lock first, and waits only if that fails. */
    if (kind_of(GS_CALLER) == GS_WAIT_PYTHON_LOCK)
        gs_intercept_hooks.will_lock(self, semaphore, GS_WAIT_PYTHON_LOCK);
    return try_take(self, semaphore, kind_of(GS_CALLER));
}

GS_EXPORT int sem_post(sem_t *semaphore) {
    struct gs_thread *self = gs_controlled();
    /* One that is posted by a thread which did not take it is a signal, and has no owner from then on. */
    if (is_shared(semaphore))
        *taker_of(semaphore) = self && *taker_of(semaphore) == self->id ? 0 : SIGNAL;
    int result = GS_REAL(sem_post)(semaphore);
    if (self && result == 0) {
        if (!gs_hold_drop(self, semaphore))
            /* A semaphore that is posted by a thread which did not take it is a signal between threads, and
             * not a lock. */
            gs_intercept_hooks.forgets_lock(semaphore);
        gs_wake(semaphore, 1);
        hint_if_shared(semaphore);
        gs_point(self, GS_EV_UNLOCK, semaphore, GS_CALLER);
    }
    return result;
}

GS_EXPORT int sem_init(sem_t *semaphore, int shared, unsigned value) {
    struct gs_thread *self = gs_controlled();
    if (self) {
        gs_hold_drop(self, semaphore);
        if (gs.settings.trace)
            gs_trace(self, GS_MARK_LOCK_MADE, semaphore, 0);
    }
    if (shared)
        *taker_of(semaphore) = 0;
    return GS_REAL(sem_init)(semaphore, shared, value);
}

GS_EXPORT int sem_destroy(sem_t *semaphore) {
    struct gs_thread *self = gs_controlled();
    if (self) {
        gs_hold_drop(self, semaphore);
        gs_intercept_hooks.forgets_lock(semaphore);
    }
    return GS_REAL(sem_destroy)(semaphore);
}

/* Condition variables. Controlled waiters queue in the scheduler; the real variable serves all others. */
#include "runtime/intercept/intercept.h"

#include <errno.h>
#include <string.h>

#define REAL_CONDITION(function) GS_REAL_VERSION(function, "GLIBC_2.3.2")

/* Where glibc keeps an attribute inside the variable, which differs between its versions. */
struct attribute_bit {
    size_t byte;
    unsigned char mask;
};
static struct attribute_bit monotonic_bit, shared_bit;

static struct attribute_bit probe(int (*set)(pthread_condattr_t *, int), int value) {
    pthread_condattr_t attributes;
    pthread_cond_t condition;
    pthread_condattr_init(&attributes);
    set(&attributes, value);
    REAL_CONDITION(pthread_cond_init)(&condition, &attributes);
    const unsigned char *bytes = (const unsigned char *)&condition;
    size_t byte = 0;
    while (byte + 1 < sizeof condition && !bytes[byte])
        byte++;
    return (struct attribute_bit){byte, bytes[byte]};
}

void gs_condition_init(void) {
    monotonic_bit = probe(pthread_condattr_setclock, CLOCK_MONOTONIC);
    shared_bit = probe(pthread_condattr_setpshared, PTHREAD_PROCESS_SHARED);
}

static bool has(const pthread_cond_t *condition, struct attribute_bit bit) {
    return ((const unsigned char *)condition)[bit.byte] & bit.mask;
}

static clockid_t clock_of(const pthread_cond_t *condition) {
    return has(condition, monotonic_bit) ? CLOCK_MONOTONIC : CLOCK_REALTIME;
}

static int wait_until(struct gs_thread *self, pthread_cond_t *condition, pthread_mutex_t *mutex,
                      uint64_t deadline, const void *caller) {
    if (mutex != gs_gil.mutex)
        gs_point(self, GS_EV_WAIT, condition, caller);
    pthread_testcancel();
    int result = gs_mutex_release(self, mutex);
    if (result)
        return result;
    struct gs_wait wait = {.kind = mutex == gs_gil.mutex ? GS_WAIT_GIL : GS_WAIT_CONDITION,
                           .object = condition,
                           .deadline = deadline};
    /* Another process signals only the real variable, which wakes nobody here. So the wait ends spuriously
     * now and then, and the caller checks its condition again. */
    if (has(condition, shared_bit) && gs_has_relatives() && deadline > gs_clock.now + GS_SHARED_RECHECK)
        wait.deadline = gs_clock.now + GS_SHARED_RECHECK;
    gs_gil.waiters += gs_is_gil_condition(condition);
    bool timed_out = gs_block(self, &wait) == GS_TIMED_OUT && wait.deadline == deadline;
    gs_gil.waiters -= gs_is_gil_condition(condition) && gs_gil.waiters;
    result = gs_mutex_acquire(self, mutex, GS_FOREVER);
    gs_test_cancel_after_wait(condition);
    return result ? result : timed_out ? ETIMEDOUT : 0;
}

GS_EXPORT int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex) {
    /* A thread that has dropped the GIL waits here until another has taken it. The scheduler decides who
     * runs, so the wait is skipped. */
    if (mutex == gs_gil.switch_mutex && gs_gil_is_ours())
        return 0;
    struct gs_thread *self = gs_controlled();
    return self ? wait_until(self, condition, mutex, GS_FOREVER, GS_CALLER)
                : REAL_CONDITION(pthread_cond_wait)(condition, mutex);
}

GS_EXPORT int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                     const struct timespec *time) {
    struct gs_thread *self = gs_controlled();
    if (!self || !gs_timespec_valid(time))
        return REAL_CONDITION(pthread_cond_timedwait)(condition, mutex, time);
    return wait_until(self, condition, mutex, gs_deadline_at(clock_of(condition), time), GS_CALLER);
}

static int old_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                         const struct timespec *time) {
    if (!monotonic_bit.mask)
        gs_condition_init();
    return REAL_CONDITION(pthread_cond_timedwait)(condition, mutex,
                                                  GS_ON_CLOCK(clock_of(condition), clock, time));
}

GS_EXPORT int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                                     const struct timespec *time) {
    struct gs_thread *self = gs_controlled();
    if (!self || !gs_timespec_valid(time) || !gs_is_wait_clock(clock))
        return GS_REAL_OR(pthread_cond_clockwait, old_clockwait)(condition, mutex, clock, time);
    return wait_until(self, condition, mutex, gs_deadline_at(clock, time), GS_CALLER);
}

__attribute__((always_inline)) static inline void notify(pthread_cond_t *condition, int count) {
    if (gs_is_gil_condition(condition) && !gs_gil.waiters && gs_takes_turns())
        return;
    struct gs_thread *self = gs_controlled();
    if (!self)
        return;
    if (!gs_is_gil_condition(condition))
        gs_point(self, GS_EV_NOTIFY, condition, GS_CALLER);
    gs_intercept_hooks.uses_lock(condition, "a condition variable");
    gs_wake(condition, count);
}

GS_EXPORT int pthread_cond_signal(pthread_cond_t *condition) {
    notify(condition, 1);
    return REAL_CONDITION(pthread_cond_signal)(condition);
}

GS_EXPORT int pthread_cond_broadcast(pthread_cond_t *condition) {
    notify(condition, INT32_MAX);
    return REAL_CONDITION(pthread_cond_broadcast)(condition);
}

GS_EXPORT int pthread_cond_init(pthread_cond_t *condition, const pthread_condattr_t *attributes) {
    if (gs_known())
        gs_intercept_hooks.makes_condition(GS_CALLER);
    return REAL_CONDITION(pthread_cond_init)(condition, attributes);
}

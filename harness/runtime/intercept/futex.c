/* The futex, as Rust, libstdc++ and others reach it through syscall(). */
#include "runtime/intercept/intercept.h"

#include <errno.h>
#include <linux/futex.h>

static bool has_changed(const struct gs_wait *wait) {
    return *(const volatile uint32_t *)wait->object != (uint32_t)wait->detail[0];
}

void gs_futex_wait(_Atomic uint32_t *word, uint32_t value, enum gs_wait_kind kind) {
    struct gs_thread *self = gs_controlled();
    if (!self)
        gs_syscall(SYS_futex, word, FUTEX_WAIT, value);
    else if (*word == value)
        gs_block(self, &(struct gs_wait){.kind = kind, .object = word});
}

void gs_futex_wake_all(_Atomic uint32_t *word) {
    if (gs_controlled())
        gs_wake(word, INT32_MAX);
    gs_syscall(SYS_futex, word, FUTEX_WAKE, INT32_MAX);
}

static long wait_on(struct gs_thread *self, const long *arguments, const void *caller) {
    long operation = arguments[1];
    const struct timespec *time = (const struct timespec *)arguments[3];
    clockid_t clock = operation & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    bool relative = (operation & FUTEX_CMD_MASK) == FUTEX_WAIT;
    if (!gs_length_valid(time))
        return -EINVAL;
    struct gs_wait wait = {.kind = GS_WAIT_FUTEX,
                           .object = (void *)arguments[0],
                           .deadline = relative ? gs_deadline_after(time) : gs_deadline_at(clock, time),
                           .interruptible = true,
                           .restartable = !time,
                           .is_over = operation & FUTEX_PRIVATE_FLAG ? NULL : has_changed,
                           .reach = gs_reaches_family,
                           .detail = {arguments[2]}};
    gs_interruptible_point(self, GS_EV_WAIT, wait.object, caller);
    if (has_changed(&wait))
        return -EAGAIN;
    enum gs_woke woke = gs_block(self, &wait);
    return woke == GS_WOKEN ? 0 : woke == GS_TIMED_OUT ? -ETIMEDOUT : -EINTR;
}

/* Waking more than asked is allowed, so requeueing and bit sets simply wake every waiter. */
static long wake(struct gs_thread *self, const long *arguments, const void *caller) {
    const long *a = arguments;
    long operation = a[1] & FUTEX_CMD_MASK;
    bool exact = operation == FUTEX_WAKE || (operation == FUTEX_WAKE_BITSET && (int)a[5] == -1);
    long result = gs_syscall6(SYS_futex, a[0], a[1], a[2], a[3], a[4], a[5]);
    if (result < 0)
        return result;
    result += gs_wake((void *)a[0], exact ? (int)a[2] : INT32_MAX);
    if (operation == FUTEX_WAKE_OP)
        result += gs_wake((void *)a[4], INT32_MAX);
    gs_point(self, GS_EV_NOTIFY, (void *)a[0], caller);
    return result;
}

/* Has the kernel wait, by a real deadline as far off as the virtual one in arguments[3]. */
static long wait_in_kernel(long number, const long *a, clockid_t clock) {
    const struct timespec *time = (const struct timespec *)a[3];
    if (!time || !gs_length_valid(time))
        return gs_syscall6(number, a[0], a[1], a[2], a[3], a[4], a[5]);
    struct timespec real = gs_real_deadline(clock, time);
    long result = gs_syscall6(number, a[0], a[1], a[2], (long)&real, a[4], a[5]);
    uint64_t deadline = gs_deadline_at(clock, time);
    if (result == -ETIMEDOUT && gs_controlled() && deadline > gs_clock.now)
        gs_clock_skip(deadline - gs_clock.now);
    return result;
}

static bool has_no_owner(const struct gs_wait *wait) {
    return !(*(const volatile uint32_t *)wait->object & FUTEX_TID_MASK);
}

/* A lock with priority inheritance. Its owner may release it with no system call, so the word is polled. */
static long lock_inheriting(struct gs_thread *self, const long *a, clockid_t clock, const void *caller) {
    const struct timespec *time = (const struct timespec *)a[3];
    if (!gs_length_valid(time))
        return -EINVAL;
    struct gs_wait wait = {.kind = GS_WAIT_FUTEX,
                           .object = (void *)a[0],
                           .deadline = gs_deadline_at(clock, time),
                           .is_over = has_no_owner,
                           .reach = gs_reaches_family};
    gs_point(self, GS_EV_WAIT, wait.object, caller);
    long result;
    while ((result = gs_syscall(SYS_futex, a[0], FUTEX_TRYLOCK_PI | (a[1] & FUTEX_PRIVATE_FLAG))) == -EAGAIN)
        if (gs_block(self, &wait) == GS_TIMED_OUT)
            return -ETIMEDOUT;
    return result;
}

long gs_futex(struct gs_thread *self, const long *a, const void *caller) {
    clockid_t clock = a[1] & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    switch (a[1] & FUTEX_CMD_MASK) {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET:
        return wait_on(self, a, caller);
    case FUTEX_WAKE:
    case FUTEX_WAKE_BITSET:
    case FUTEX_WAKE_OP:
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE:
        return wake(self, a, caller);
    case FUTEX_LOCK_PI:
        return lock_inheriting(self, a, CLOCK_REALTIME, caller);
    case GS_FUTEX_LOCK_PI2:
        return lock_inheriting(self, a, clock, caller);
    case FUTEX_WAIT_REQUEUE_PI:
        return wait_in_kernel(SYS_futex, a, clock);
    default:
        gs_sched.io_happened = true;
        return gs_syscall6(SYS_futex, a[0], a[1], a[2], a[3], a[4], a[5]);
    }
}

long gs_futex_waitv(const long *arguments) {
    return wait_in_kernel(SYS_futex_waitv, arguments, (clockid_t)arguments[4]);
}

/* syscall(), through which Rust, libstdc++ and others reach the futex. */
#include "runtime/intercept/intercept.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdarg.h>
#include <unistd.h>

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
    if (!gs_timespec_valid(time))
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

static long futex(struct gs_thread *self, const long *a, const void *caller) {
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
    default:
        return gs_syscall6(SYS_futex, a[0], a[1], a[2], a[3], a[4], a[5]);
    }
}

GS_EXPORT long syscall(long number, ...) {
    long a[6], result;
    va_list list;
    va_start(list, number);
    for (size_t i = 0; i < GS_LENGTH(a); i++)
        a[i] = va_arg(list, long);
    va_end(list);

    bool ours = number == SYS_futex || number == SYS_getrandom || number == SYS_sched_yield;
    struct gs_thread *self = ours ? gs_controlled() : NULL;
    a[1] = number == SYS_futex ? (int)a[1] : a[1];
    if (self && number == SYS_futex)
        result = futex(self, a, GS_CALLER);
    else if (self && number == SYS_getrandom)
        result = gs_getrandom(self, (void *)a[0], a[1]);
    else if (self)
        result = sched_yield();
    else
        result = gs_syscall6(number, a[0], a[1], a[2], a[3], a[4], a[5]);
    if (result >= 0 || result < -4095)
        return result;
    errno = (int)-result;
    return -1;
}

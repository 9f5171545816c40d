/* syscall(), through which Rust, libstdc++, libuv and others reach what libc has or had no function for. A
 * call that waits on a futex or a clock, or reads what we make virtual, goes to the wrapper of the same name.
 */
#include "runtime/intercept/arch.h"
#include "runtime/intercept/intercept.h"

#include <mqueue.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/times.h>
#include <unistd.h>

#define ARGUMENT_COUNT 6

static long as_it_is(long number, const long *a) {
    return gs_libc_result(gs_syscall6(number, a[0], a[1], a[2], a[3], a[4], a[5]));
}

/* These were controlled under every revision of the rules. */
static long scheduling_call(long number, const long *a, const void *caller) {
    struct gs_thread *self = gs_controlled();
    if (!self)
        return as_it_is(number, a);
    if (number == SYS_getrandom)
        return gs_getrandom(self, (void *)a[0], a[1]);
    return number == SYS_futex ? gs_libc_result(gs_futex(self, a, caller)) : sched_yield();
}

/* The kernel returns how many bytes of the set it has filled. */
static long get_affinity(const long *a) {
    long used = (gs.settings.cpus + __NCPUBITS - 1) / __NCPUBITS * (long)sizeof(__cpu_mask);
    return sched_getaffinity((pid_t)a[0], a[1], (void *)a[2]) == 0 ? used : -1;
}

static long stamp_call(long number, const long *a) {
    long result = as_it_is(number, a);
    if (result == 0 && number == SYS_statx)
        gs_translate_statx((void *)a[4]);
    else if (result == 0)
        gs_note_utimensat((int)a[0], (void *)a[1], (void *)a[2], (int)a[3]);
    return result;
}

static long wrapped_call(long number, const long *a) {
    long result;
    switch (number) {
    case SYS_clock_gettime:
        return a[1] ? clock_gettime((clockid_t)a[0], (void *)a[1]) : as_it_is(number, a);
    case SYS_gettimeofday:
        return gettimeofday((void *)a[0], (void *)a[1]);
    case SYS_times:
        return times((void *)a[0]);
    case SYS_getrusage:
        return getrusage((int)a[0], (void *)a[1]);
    case SYS_nanosleep:
        return nanosleep((void *)a[0], (void *)a[1]);
    case SYS_clock_nanosleep:
        return gs_libc_result(-clock_nanosleep((clockid_t)a[0], (int)a[1], (void *)a[2], (void *)a[3]));
    case SYS_getitimer:
        return getitimer((int)a[0], (void *)a[1]);
    case SYS_setitimer:
        return setitimer((int)a[0], (void *)a[1], (void *)a[2]);
    case SYS_timerfd_gettime:
        return timerfd_gettime((int)a[0], (void *)a[1]);
    case SYS_timerfd_settime:
        return timerfd_settime((int)a[0], (int)a[1], (void *)a[2], (void *)a[3]);
    case SYS_futex_waitv:
        return gs_controlled() ? gs_libc_result(gs_futex_waitv(a)) : as_it_is(number, a);
    case SYS_epoll_pwait2:
        return epoll_pwait2((int)a[0], (void *)a[1], (int)a[2], (void *)a[3], (void *)a[4]);
    case SYS_mq_timedsend:
        return mq_timedsend((mqd_t)a[0], (void *)a[1], a[2], a[3], (void *)a[4]);
    case SYS_mq_timedreceive:
        return mq_timedreceive((mqd_t)a[0], (void *)a[1], a[2], (void *)a[3], (void *)a[4]);
    case SYS_sched_getaffinity:
        return get_affinity(a);
    case SYS_sched_setaffinity:
        return sched_setaffinity((pid_t)a[0], a[1], (void *)a[2]);
    case SYS_getcpu:
        return getcpu((void *)a[0], (void *)a[1]);
    case SYS_statx:
    case SYS_utimensat:
        return stamp_call(number, a);
    case SYS_execve:
        return execve((void *)a[0], (void *)a[1], (void *)a[2]);
    case SYS_execveat:
        return execveat((int)a[0], (void *)a[1], (void *)a[2], (void *)a[3], (int)a[4]);
    default:
        return gs_wrap_own_system_call(number, a, &result) ? result : as_it_is(number, a);
    }
}

GS_EXPORT long syscall(long number, ...) {
    long a[ARGUMENT_COUNT];
    va_list list;
    va_start(list, number);
    for (size_t i = 0; i < ARGUMENT_COUNT; i++)
        a[i] = va_arg(list, long);
    va_end(list);

    a[1] = number == SYS_futex ? (int)a[1] : a[1];
    if (number == SYS_futex || number == SYS_getrandom || number == SYS_sched_yield)
        return scheduling_call(number, a, GS_CALLER);
    return gs_takes_turns() && gs.settings.revision > 1 ? wrapped_call(number, a) : as_it_is(number, a);
}

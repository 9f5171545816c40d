/* Clocks and sleeps. */
#include "runtime/intercept/intercept.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/times.h>
#include <unistd.h>

#define READINGS_A_POINT 1024
#define TICK (10 * GS_MILLISECOND) /* the unit of times(), which is the same on every Linux */
#define CLOCK_UNASSIGNED 10        /* the one number up to CLOCK_TAI that is no clock */

/* A negative clock id holds the complement of a process or thread id above three bits for its kind. */
#define CLOCK_ID_SHIFT 3
#define CLOCK_OF_THREAD 4
#define CLOCK_OF_DEVICE 3

static pid_t owner_of(clockid_t clock) {
    return ~(clock >> CLOCK_ID_SHIFT);
}

static bool is_thread_clock(clockid_t clock) {
    return clock == CLOCK_THREAD_CPUTIME_ID || (clock < 0 && (clock & CLOCK_OF_THREAD));
}

/* The thread whose processor time the clock shows, if it is one of ours. */
static const struct gs_thread *thread_of(clockid_t clock) {
    return clock < 0 && owner_of(clock) ? gs_thread_by_tid(owner_of(clock)) : gs_self;
}

/* The clocks of devices, of other processes and of threads that we do not know are the kernel's. */
static bool is_virtual(clockid_t clock) {
    if (!gs_time_is_virtual() || clock > CLOCK_TAI || clock == CLOCK_UNASSIGNED)
        return false;
    if (clock >= 0)
        return true;
    (void)gs_controlled();
    if ((clock & CLOCK_OF_DEVICE) == CLOCK_OF_DEVICE)
        return false;
    return is_thread_clock(clock) ? thread_of(clock) != NULL
                                  : !owner_of(clock) || owner_of(clock) == gs.process->pid;
}

/* Reading the clock is no point, unless a timer is due or a thread does little else. */
static uint64_t read_clock(clockid_t clock) {
    struct gs_thread *self = gs_controlled();
    uint64_t time = self ? gs_clock_read(clock) : gs_clock_peek(clock);
    const struct gs_thread *thread = is_thread_clock(clock) ? thread_of(clock) : NULL;
    if (thread)
        time = gs_processor_time_of(thread);
    if (self && ++self->clock_readings % READINGS_A_POINT == 0)
        gs_point(self, GS_EV_EDGE, NULL, NULL);
    return time;
}

GS_EXPORT int clock_gettime(clockid_t clock, struct timespec *time) {
    /* A look-up frees the error of an earlier one, and a sanitizer's free() may read the clock. If that
     * made a look-up too, the error would be freed twice. */
    if (!gs_has_real_functions)
        return (int)gs_libc_result(gs_syscall(SYS_clock_gettime, clock, time));
    if (!is_virtual(clock))
        return GS_REAL(clock_gettime)(clock, time);
    *time = gs_timespec(read_clock(clock));
    return 0;
}

static struct timeval to_timeval(uint64_t time) {
    return (struct timeval){(time_t)(time / GS_SECOND), (suseconds_t)(time % GS_SECOND / GS_MICROSECOND)};
}

GS_EXPORT int gettimeofday(struct timeval *time, gs_time_zone *zone) {
    struct timeval *wanted = time;
    GS_MAY_BE_NULL(wanted);
    if (!gs_time_is_virtual() || !wanted)
        return GS_REAL(gettimeofday)(time, zone);
    if (zone && GS_REAL(gettimeofday)(time, zone) != 0)
        return -1;
    *time = to_timeval(read_clock(CLOCK_REALTIME));
    return 0;
}

GS_EXPORT time_t time(time_t *result) {
    time_t now =
        gs_time_is_virtual() ? (time_t)(read_clock(CLOCK_REALTIME) / GS_SECOND) : GS_REAL(time)(NULL);
    if (result)
        *result = now;
    return now;
}

GS_EXPORT int timespec_get(struct timespec *time, int base) {
    return base == TIME_UTC && clock_gettime(CLOCK_REALTIME, time) == 0 ? base : 0;
}

GS_EXPORT clock_t clock(void) {
    return gs_time_is_virtual() ? (clock_t)(read_clock(CLOCK_PROCESS_CPUTIME_ID) / GS_MICROSECOND)
                                : GS_REAL(clock)();
}

/* Under the first revision of the rules, these two calls took no virtual time. */
static bool usage_is_virtual(void) {
    return gs_time_is_virtual() && gs.settings.revision > 1;
}

/* All virtual processor time counts as the user's. That of children stays the kernel's. */
GS_EXPORT int getrusage(__rusage_who_t who, struct rusage *usage) {
    int result = GS_REAL(getrusage)(who, usage);
    if (result == 0 && who != RUSAGE_CHILDREN && usage_is_virtual()) {
        usage->ru_utime =
            to_timeval(read_clock(who == RUSAGE_THREAD ? CLOCK_THREAD_CPUTIME_ID : CLOCK_PROCESS_CPUTIME_ID));
        usage->ru_stime = to_timeval(0);
    }
    return result;
}

GS_EXPORT clock_t times(struct tms *usage) {
    clock_t elapsed = GS_REAL(times)(usage);
    if (elapsed == -1 || !usage_is_virtual())
        return elapsed;
    if (usage) {
        usage->tms_utime = (clock_t)(gs_clock_peek(CLOCK_PROCESS_CPUTIME_ID) / TICK);
        usage->tms_stime = 0;
    }
    return (clock_t)(read_clock(CLOCK_MONOTONIC) / TICK);
}

/* Returns false if a signal handler ran first. */
static bool sleep_until(struct gs_thread *self, uint64_t deadline, const void *caller) {
    struct gs_wait wait = {.kind = GS_WAIT_SLEEP, .deadline = deadline, .interruptible = true};
    gs_interruptible_point(self, deadline <= gs_clock.now ? GS_EV_YIELD : GS_EV_SLEEP, NULL, caller);
    enum gs_woke woke;
    do
        pthread_testcancel();
    while ((woke = gs_block(self, &wait)) == GS_WOKEN);
    return woke != GS_INTERRUPTED;
}

/* The processor clock runs no faster than time does, so it is soon enough to look again when it could be due.
 */
static int sleep_on_processor_clock(struct gs_thread *self, bool absolute, const struct timespec *time,
                                    struct timespec *left) {
    uint64_t goal = gs_nanoseconds(time) + (absolute ? 0 : gs_clock_peek(CLOCK_PROCESS_CPUTIME_ID));
    for (uint64_t used; (used = gs_clock_peek(CLOCK_PROCESS_CPUTIME_ID)) < goal;)
        if (!sleep_until(self, gs_clock.now + goal - used, NULL)) {
            if (left && !absolute)
                *left = gs_timespec(goal - used);
            return EINTR;
        }
    return 0;
}

GS_EXPORT int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time,
                              struct timespec *left) {
    struct gs_thread *self = gs_controlled();
    bool absolute = flags & TIMER_ABSTIME;
    if (!time || !gs_length_valid(time))
        return GS_REAL(clock_nanosleep)(clock, flags, time, left);
    if (self && gs_is_processor_clock(clock) && !is_thread_clock(clock) && is_virtual(clock))
        return sleep_on_processor_clock(self, absolute, time, left);
    if (gs_is_processor_clock(clock) || (!self && !(absolute && gs_time_is_virtual())))
        return GS_REAL(clock_nanosleep)(clock, flags, time, left);
    if (!self) {
        struct timespec real = gs_real_deadline(clock, time);
        return GS_REAL(clock_nanosleep)(clock, flags, &real, left);
    }
    /* The kernel knows on which of the other clocks this process may sleep. */
    int error = gs_is_wait_clock(clock) ? 0 : GS_REAL(clock_nanosleep)(clock, 0, &(struct timespec){0}, NULL);
    uint64_t deadline = absolute ? gs_deadline_at(clock, time) : gs_deadline_after(time);
    if (error || sleep_until(self, deadline, GS_CALLER))
        return error;
    if (left && !absolute)
        *left = gs_time_left(deadline);
    return EINTR;
}

GS_EXPORT int nanosleep(const struct timespec *length, struct timespec *left) {
    return (int)gs_libc_result(-clock_nanosleep(CLOCK_MONOTONIC, 0, length, left));
}

GS_EXPORT int usleep(useconds_t microseconds) {
    struct timespec length = gs_timespec(microseconds * GS_MICROSECOND);
    return nanosleep(&length, NULL);
}

GS_EXPORT unsigned sleep(unsigned seconds) {
    struct timespec left = {seconds, 0};
    return nanosleep(&left, &left) == 0 ? 0 : left.tv_sec;
}

/* Clocks, sleeps and the alarm. */
#include "runtime/intercept/intercept.h"

#include <errno.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <unistd.h>

static bool is_virtual(void) {
    return gs_self && !gs.settings.chaos && !gs.settings.real_time;
}

/* Reading the clock is no point, unless a timer is due or a thread does little else. */
static uint64_t read_clock(clockid_t clock) {
    struct gs_thread *self = gs_controlled();
    if (!self)
        return gs_clock.now + (clock == CLOCK_REALTIME ? gs_clock.wall_offset : 0);
    uint64_t time = gs_clock_read(clock);
    if (++self->clock_readings % 1024 == 0)
        gs_point(self, GS_EV_EDGE, NULL, NULL);
    return time;
}

GS_EXPORT int clock_gettime(clockid_t clock, struct timespec *time) {
    if (!is_virtual() || clock > CLOCK_TAI)
        return GS_REAL(clock_gettime)(clock, time);
    *time = gs_timespec(read_clock(clock));
    return 0;
}

GS_EXPORT int gettimeofday(struct timeval *time, void *zone) {
    if (!is_virtual() || zone)
        return GS_REAL(gettimeofday)(time, zone);
    struct timespec now = gs_timespec(read_clock(CLOCK_REALTIME));
    TIMESPEC_TO_TIMEVAL(time, &now);
    return 0;
}

GS_EXPORT time_t time(time_t *result) {
    time_t now = is_virtual() ? (time_t)(read_clock(CLOCK_REALTIME) / GS_SECOND) : GS_REAL(time)(NULL);
    if (result)
        *result = now;
    return now;
}

GS_EXPORT int timespec_get(struct timespec *time, int base) {
    return base == TIME_UTC && clock_gettime(CLOCK_REALTIME, time) == 0 ? base : 0;
}

GS_EXPORT clock_t clock(void) {
    return is_virtual() ? (clock_t)(read_clock(CLOCK_PROCESS_CPUTIME_ID) / GS_MICROSECOND) : GS_REAL(clock)();
}

GS_EXPORT int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time,
                              struct timespec *left) {
    struct gs_thread *self = gs_controlled();
    if (!self || !time || !gs_timespec_valid(time) || time->tv_sec < 0)
        return GS_REAL(clock_nanosleep)(clock, flags, time, left);
    struct gs_wait wait = {.kind = GS_WAIT_SLEEP,
                           .deadline =
                               flags & TIMER_ABSTIME ? gs_deadline_at(clock, time) : gs_deadline_after(time),
                           .interruptible = true};
    gs_interruptible_point(self, wait.deadline <= gs_clock.now ? GS_EV_YIELD : GS_EV_SLEEP, NULL, GS_CALLER);
    enum gs_woke woke;
    do
        pthread_testcancel();
    while ((woke = gs_block(self, &wait)) == GS_WOKEN);
    if (woke == GS_INTERRUPTED && left && !(flags & TIMER_ABSTIME))
        *left = gs_time_left(wait.deadline);
    return woke == GS_INTERRUPTED ? EINTR : 0;
}

GS_EXPORT int nanosleep(const struct timespec *length, struct timespec *left) {
    int error = clock_nanosleep(CLOCK_MONOTONIC, 0, length, left);
    if (error)
        errno = error;
    return error ? -1 : 0;
}

GS_EXPORT int usleep(useconds_t microseconds) {
    struct timespec length = gs_timespec(microseconds * GS_MICROSECOND);
    return nanosleep(&length, NULL);
}

GS_EXPORT unsigned sleep(unsigned seconds) {
    struct timespec left = {seconds, 0};
    return nanosleep(&left, &left) == 0 ? 0 : left.tv_sec;
}

static uint64_t from_timeval(struct timeval time) {
    return time.tv_sec * GS_SECOND + time.tv_usec * GS_MICROSECOND;
}

GS_EXPORT int getitimer(__itimer_which_t which, struct itimerval *value) {
    if (which != ITIMER_REAL || !gs_controlled())
        return GS_REAL(getitimer)(which, value);
    struct timespec left = gs_time_left(gs_clock.alarm), interval = gs_timespec(gs_clock.alarm_interval);
    TIMESPEC_TO_TIMEVAL(&value->it_value, &left);
    TIMESPEC_TO_TIMEVAL(&value->it_interval, &interval);
    return 0;
}

GS_EXPORT int setitimer(__itimer_which_t which, const struct itimerval *value, struct itimerval *old) {
    if (which != ITIMER_REAL || !value || value->it_value.tv_sec < 0 || !gs_controlled())
        return GS_REAL(setitimer)(which, value, old);
    uint64_t delay = from_timeval(value->it_value), interval = from_timeval(value->it_interval);
    if (old)
        getitimer(which, old);
    gs_clock_advance(0);
    gs_clock.alarm = delay ? gs_clock.now + delay : 0;
    gs_clock.alarm_interval = interval;
    gs_update_next_deadline();
    gs_note_contention();
    return 0;
}

GS_EXPORT unsigned alarm(unsigned seconds) {
    struct itimerval value = {.it_value = {seconds, 0}}, old = {0};
    setitimer(ITIMER_REAL, &value, &old);
    return old.it_value.tv_sec + (old.it_value.tv_usec >= (old.it_value.tv_sec ? 500000 : 1));
}

/* The kernel runs this timer, so an absolute time on our clock has to become a length. */
GS_EXPORT int timerfd_settime(int fd, int flags, const struct itimerspec *value, struct itimerspec *old) {
    if (!is_virtual() || !(flags & TFD_TIMER_ABSTIME) || !(value->it_value.tv_sec || value->it_value.tv_nsec))
        return GS_REAL(timerfd_settime)(fd, flags, value, old);
    bool wall = (uint64_t)value->it_value.tv_sec >= gs_clock.wall_offset / GS_SECOND / 2;
    struct itimerspec relative = *value;
    relative.it_value =
        gs_time_left(gs_deadline_at(wall ? CLOCK_REALTIME : CLOCK_MONOTONIC, &value->it_value));
    relative.it_value.tv_nsec |= 1; /* zero would disarm it */
    return GS_REAL(timerfd_settime)(fd, 0, &relative, old);
}

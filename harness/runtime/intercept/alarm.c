/* alarm() and ITIMER_REAL. Like the kernel's timer, ours ends at a fork and survives an exec. */
#include "runtime/intercept/intercept.h"
#include "runtime/sched/timers.h"

#include <sys/time.h>
#include <unistd.h>

#define MICROSECONDS_A_SECOND 1000000

static void ring(struct gs_timer *timer) {
    gs_timer_set(timer, timer->interval ? gs_clock.now + timer->interval : 0, timer->interval);
    gs_signal_own_process(SIGALRM);
}

static struct gs_timer timer = {.ring = ring};

/* It reads as off only if it is off, however little time is left. One that is muted was the parent's. */
static struct itimerval read_timer(void) {
    struct itimerval value = {0};
    if (!timer.due || timer.muted)
        return value;
    struct itimerspec exact = gs_timer_read(&timer);
    TIMESPEC_TO_TIMEVAL(&value.it_value, &exact.it_value);
    TIMESPEC_TO_TIMEVAL(&value.it_interval, &exact.it_interval);
    value.it_value.tv_usec += !timerisset(&value.it_value);
    return value;
}

static void write_timer(const struct itimerval *value) {
    struct itimerspec exact;
    TIMEVAL_TO_TIMESPEC(&value->it_value, &exact.it_value);
    TIMEVAL_TO_TIMESPEC(&value->it_interval, &exact.it_interval);
    gs_timer_write(&timer, CLOCK_MONOTONIC, false, &exact);
}

static bool is_valid(struct timeval length) {
    return length.tv_sec >= 0 && length.tv_usec >= 0 && length.tv_usec < MICROSECONDS_A_SECOND;
}

GS_EXPORT int getitimer(__itimer_which_t which, struct itimerval *value) {
    if (which != ITIMER_REAL || !value || !gs_may_use_timers())
        return GS_REAL(getitimer)(which, value);
    *value = read_timer();
    return 0;
}

GS_EXPORT int setitimer(__itimer_which_t which, const struct itimerval *value, struct itimerval *old) {
    struct itimerval wanted = value ? *value : (struct itimerval){0};
    if (which != ITIMER_REAL || !is_valid(wanted.it_value) || !is_valid(wanted.it_interval) ||
        !gs_may_use_timers())
        return GS_REAL(setitimer)(which, value, old);
    if (old)
        *old = read_timer();
    write_timer(&wanted);
    return 0;
}

/* The kernel rounds to the nearest second, but never down to none. */
GS_EXPORT unsigned alarm(unsigned seconds) {
    struct itimerval value = {.it_value = {seconds, 0}}, old = {0};
    setitimer(ITIMER_REAL, &value, &old);
    return old.it_value.tv_sec +
           (old.it_value.tv_usec >= (old.it_value.tv_sec ? MICROSECONDS_A_SECOND / 2 : 1));
}

GS_EXPORT useconds_t ualarm(useconds_t delay, useconds_t interval) {
    struct itimerval value = {.it_interval = {0, interval}, .it_value = {0, delay}}, old;
    if (setitimer(ITIMER_REAL, &value, &old) != 0)
        return -1;
    return old.it_value.tv_sec * MICROSECONDS_A_SECOND + old.it_value.tv_usec;
}

void gs_alarm_hand_to_kernel(void) {
    struct itimerval value = read_timer();
    gs_timer_set(&timer, 0, 0);
    if (timerisset(&value.it_value))
        gs_syscall(SYS_setitimer, ITIMER_REAL, &value, NULL);
}

void gs_alarm_take_from_kernel(void) {
    struct itimerval value = {0};
    if (gs_takes_turns())
        gs_syscall(SYS_setitimer, ITIMER_REAL, &(struct itimerval){0}, &value);
    if (timerisset(&value.it_value))
        write_timer(&value);
}

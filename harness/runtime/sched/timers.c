#include "runtime/sched/timers.h"

#include "runtime/sched/sched.h"

/* In the order in which they were set, which settles a tie. */
static TAILQ_HEAD(, gs_timer) armed = TAILQ_HEAD_INITIALIZER(armed);

static struct gs_timer *earliest(void) {
    struct gs_timer *timer, *first = NULL;
    TAILQ_FOREACH(timer, &armed, in_armed) {
        if (!timer->muted && timer->due != GS_FOREVER && (!first || timer->due < first->due))
            first = timer;
    }
    return first;
}

static void tell_scheduler(void) {
    const struct gs_timer *first = earliest();
    gs_clock.alarm = first ? first->due : 0;
    gs_update_next_deadline();
}

void gs_timer_set(struct gs_timer *timer, uint64_t due, uint64_t interval) {
    if (timer->due)
        TAILQ_REMOVE(&armed, timer, in_armed);
    timer->due = due;
    timer->interval = interval;
    if (due)
        TAILQ_INSERT_TAIL(&armed, timer, in_armed);
    tell_scheduler();
}

void gs_timer_mute(struct gs_timer *timer, bool muted) {
    timer->muted = muted;
    tell_scheduler();
    if (!muted)
        gs_flag_contention();
}

uint64_t gs_timer_expire(struct gs_timer *timer) {
    if (!timer->due || timer->due > gs_clock.now)
        return 0;
    uint64_t count = timer->interval ? (gs_clock.now - timer->due) / timer->interval + 1 : 1;
    gs_timer_set(timer, timer->interval ? timer->due + count * timer->interval : 0, timer->interval);
    return count;
}

/* A ring may run a signal handler, which may set timers. So each round looks at the list anew. */
void gs_clock_ring_alarm(void) {
    uint64_t present = gs_clock.now;
    for (struct gs_timer *first; (first = earliest()) && first->due <= present;)
        first->ring(first);
}

struct itimerspec gs_timer_read(const struct gs_timer *timer) {
    uint64_t left = 0;
    gs_clock_advance(0);
    if (timer->due > gs_clock.now)
        left = timer->due - gs_clock.now;
    else if (timer->due && timer->interval)
        left = timer->interval - (gs_clock.now - timer->due) % timer->interval;
    return (struct itimerspec){.it_interval = gs_timespec(timer->interval), .it_value = gs_timespec(left)};
}

void gs_timer_write(struct gs_timer *timer, clockid_t clock, bool absolute, const struct itimerspec *value) {
    const struct timespec *first = &value->it_value;
    uint64_t due = absolute ? gs_deadline_at(clock, first) : gs_deadline_after(first);
    timer->muted = false;
    gs_timer_set(timer, first->tv_sec || first->tv_nsec ? due : 0, gs_nanoseconds(&value->it_interval));
    gs_flag_contention();
}

void gs_timers_after_fork(void) {
    struct gs_timer *timer;
    TAILQ_FOREACH(timer, &armed, in_armed) {
        timer->muted = true;
    }
    gs_clock.alarm = 0;
}

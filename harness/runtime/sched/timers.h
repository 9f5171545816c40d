/* Timers that the kernel would run, kept on the virtual clock instead: the alarm, POSIX timers and timer
 * descriptors. Their wrappers say what an expiry does. The scheduler sees only gs_clock.alarm. */
#ifndef GS_SCHED_TIMERS_H
#define GS_SCHED_TIMERS_H

#include "runtime/sched/clock.h"

#include <sys/queue.h>

struct gs_timer {
    uint64_t due;      /* virtual time; 0 while it is off */
    uint64_t interval; /* 0 if it expires once */
    bool muted;        /* its expiries change nothing just now, so they need not stop the clock */
    /* Called when `due` has passed. It calls gs_timer_expire(), or sets the timer anew. */
    void (*ring)(struct gs_timer *timer);
    TAILQ_ENTRY(gs_timer) in_armed;
};

void gs_timer_set(struct gs_timer *timer, uint64_t due, uint64_t interval);
void gs_timer_mute(struct gs_timer *timer, bool muted);
/* Moves the timer past the present, and returns how many times it has expired on the way. */
uint64_t gs_timer_expire(struct gs_timer *timer);

/* These two follow the kernel's convention that a value of zero is a timer that is off. */
struct itimerspec gs_timer_read(const struct gs_timer *timer);
void gs_timer_write(struct gs_timer *timer, clockid_t clock, bool absolute, const struct itimerspec *value);

static inline bool gs_itimerspec_valid(const struct itimerspec *value) {
    return value && gs_length_valid(&value->it_value) && gs_length_valid(&value->it_interval);
}

/* A forked child runs none of its parent's timers, but can still read them. */
void gs_timers_after_fork(void);

#endif

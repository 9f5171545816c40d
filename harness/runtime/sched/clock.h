/* Virtual time. `now` is what CLOCK_MONOTONIC reads, in nanoseconds. */
#ifndef GS_SCHED_CLOCK_H
#define GS_SCHED_CLOCK_H

#include "runtime/runtime.h"

#include <time.h>

struct gs_clock {
    uint64_t now, run_start;
    uint64_t wall_offset;           /* CLOCK_REALTIME less CLOCK_MONOTONIC */
    uint64_t asleep;                /* the part of `now` in which no thread ran */
    uint64_t alarm, alarm_interval; /* ITIMER_REAL; 0 when off */
};
extern struct gs_clock gs_clock;

void gs_clock_init(void);
void gs_clock_after_fork(void);
uint64_t gs_real_time(void);
/* Time passes with no thread running. */
void gs_clock_skip(uint64_t length);
void gs_clock_ring_alarm(void);
/* What `clock` reads; each reading moves time on, so that a loop which watches the clock ends. */
uint64_t gs_clock_read(clockid_t clock);

/* Deadlines for struct gs_wait; a NULL time is GS_FOREVER. */
uint64_t gs_deadline_at(clockid_t clock, const struct timespec *time);
uint64_t gs_deadline_after(const struct timespec *length);
struct timespec gs_time_left(uint64_t deadline);

static inline bool gs_timespec_valid(const struct timespec *time) {
    return !time || (time->tv_nsec >= 0 && time->tv_nsec < (long)GS_SECOND);
}

static inline struct timespec gs_timespec(uint64_t nanoseconds) {
    return (struct timespec){(time_t)(nanoseconds / GS_SECOND), (long)(nanoseconds % GS_SECOND)};
}

static inline void gs_clock_advance(uint64_t cost) {
    gs_clock.now = gs.settings.real_time ? gs_real_time() : gs_clock.now + cost;
}

#endif

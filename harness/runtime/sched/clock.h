/* Virtual time. `now` is what CLOCK_MONOTONIC reads, in nanoseconds. */
#ifndef GS_SCHED_CLOCK_H
#define GS_SCHED_CLOCK_H

#include "runtime/base/runtime.h"

#include <time.h>

struct gs_clock {
    uint64_t now, run_start;
    uint64_t wall_offset; /* CLOCK_REALTIME less CLOCK_MONOTONIC */
    uint64_t asleep;      /* the part of `now` in which no thread ran */
    uint64_t alarm;       /* when the first of the timers in timers.h is due; 0 if none is */
};
extern struct gs_clock gs_clock;

void gs_clock_init(void);
void gs_clock_after_fork(void);
uint64_t gs_real_time(void);
/* Time passes with no thread running. */
void gs_clock_skip(uint64_t length);
/* Moves on to the time that the run's other processes have reached. */
void gs_clock_catch_up(void);
void gs_clock_ring_alarm(void);
/* What `clock` reads; each reading moves time on, so that a loop which watches the clock ends. */
uint64_t gs_clock_read(clockid_t clock);
/* The same without moving time on. Every processor clock reads as that of the whole process. */
uint64_t gs_clock_peek(clockid_t clock);

uint64_t gs_real_wall_time(void);
/* What the virtual wall clock read when the kernel stamped a file with this real time. */
uint64_t gs_wall_time_at(uint64_t stamp);
/* For a wait that is left to the kernel: the real time on `clock` that is as far off as this virtual one. */
struct timespec gs_real_deadline(clockid_t clock, const struct timespec *time);

/* Deadlines for struct gs_wait; a NULL time is GS_FOREVER. */
uint64_t gs_deadline_at(clockid_t clock, const struct timespec *time);
uint64_t gs_deadline_after(const struct timespec *length);
struct timespec gs_time_left(uint64_t deadline);

static inline bool gs_timespec_valid(const struct timespec *time) {
    return !time || (time->tv_nsec >= 0 && time->tv_nsec < (long)GS_SECOND);
}

/* The kernel takes no negative length, and in most calls no negative time either. */
static inline bool gs_length_valid(const struct timespec *length) {
    return !length || (gs_timespec_valid(length) && length->tv_sec >= 0);
}

/* The two clocks on which locks, conditions and joins can wait. */
static inline bool gs_is_wait_clock(clockid_t clock) {
    return clock == CLOCK_MONOTONIC || clock == CLOCK_REALTIME;
}

/* The moment `time` of one real clock as `wanted` shows it. It serves the timed waits of a glibc older than
 * 2.31, which are told no clock. A bad clock gives a bad time, which they refuse. */
#define GS_ON_CLOCK(wanted, clock, time) gs_on_clock(wanted, clock, time, &(struct timespec){0})
const struct timespec *gs_on_clock(clockid_t wanted, clockid_t clock, const struct timespec *time,
                                   struct timespec *result);

static inline bool gs_is_processor_clock(clockid_t clock) {
    return clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID || clock < 0;
}

/* A negative time gives 0, and one past the kernel's own range gives the end of that range. */
static inline uint64_t gs_nanoseconds(const struct timespec *time) {
    if (time->tv_sec >= (time_t)(INT64_MAX / GS_SECOND))
        return INT64_MAX;
    return time->tv_sec < 0 ? 0 : time->tv_sec * GS_SECOND + time->tv_nsec;
}

static inline struct timespec gs_timespec(uint64_t nanoseconds) {
    return (struct timespec){(time_t)(nanoseconds / GS_SECOND), (long)(nanoseconds % GS_SECOND)};
}

static inline void gs_clock_advance(uint64_t cost) {
    gs_clock.now = gs.settings.real_time ? gs_real_time() : gs_clock.now + cost;
}

#endif

#include "runtime/intercept/intercept.h"

#define START (100000 * GS_SECOND)
#define LONGEST (100 * 365 * 86400ll) /* seconds; a wait past this has no deadline */

struct gs_clock gs_clock;

static uint64_t read_real(clockid_t clock) {
    struct timespec time;
    GS_REAL(clock_gettime)(clock, &time);
    return time.tv_sec * GS_SECOND + time.tv_nsec;
}

uint64_t gs_real_time(void) {
    return read_real(CLOCK_MONOTONIC);
}

void gs_clock_init(void) {
    if (gs.settings.real_time) {
        gs_clock.now = gs_real_time();
        gs_clock.wall_offset = read_real(CLOCK_REALTIME) - gs_clock.now;
    } else {
        gs_clock.now = gs.is_child && gs.channel->latest_time > START ? gs.channel->latest_time : START;
        gs_clock.wall_offset = gs.settings.epoch * GS_SECOND - START;
    }
    gs_clock.asleep = gs_clock.now;
}

void gs_clock_after_fork(void) {
    gs_clock.alarm = gs_clock.alarm_interval = 0;
}

void gs_clock_skip(uint64_t length) {
    gs_clock_advance(length);
    gs_clock.asleep += length;
    if (gs.plan.calibrate)
        gs.channel->profile.slept += length;
}

void gs_clock_ring_alarm(void) {
    gs_clock.alarm = gs_clock.alarm_interval ? gs_clock.now + gs_clock.alarm_interval : 0;
    gs_update_next_deadline();
    gs_signal_own_process(SIGALRM);
}

static bool is_wall_clock(clockid_t clock) {
    return clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_TAI;
}

/* A time stamp made in one process must not lie in the future of another that receives it. */
static void agree_with_relatives(void) {
    uint64_t latest = gs.channel->latest_time;
    if (latest > gs_clock.now)
        gs_clock_skip(latest - gs_clock.now);
    else
        atomic_compare_exchange_strong(&gs.channel->latest_time, &latest, gs_clock.now);
}

uint64_t gs_clock_read(clockid_t clock) {
    gs_clock_advance(gs_cost_of_reading());
    if (gs.is_child || gs.spawned)
        agree_with_relatives();
    if (clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID || clock < 0)
        return gs_clock.now - gs_clock.asleep;
    return gs_clock.now + (is_wall_clock(clock) ? gs_clock.wall_offset : 0);
}

uint64_t gs_deadline_at(clockid_t clock, const struct timespec *time) {
    if (!time || time->tv_sec > 2 * LONGEST)
        return GS_FOREVER;
    uint64_t offset = is_wall_clock(clock) ? gs_clock.wall_offset : 0;
    uint64_t absolute = time->tv_sec < 0 ? 0 : time->tv_sec * GS_SECOND + time->tv_nsec;
    return absolute > offset ? absolute - offset : 1;
}

uint64_t gs_deadline_after(const struct timespec *length) {
    if (!length || length->tv_sec > LONGEST)
        return GS_FOREVER;
    gs_clock_advance(0);
    return gs_clock.now + length->tv_sec * GS_SECOND + length->tv_nsec;
}

struct timespec gs_time_left(uint64_t deadline) {
    return gs_timespec(deadline > gs_clock.now ? deadline - gs_clock.now : 0);
}

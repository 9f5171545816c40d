#include "runtime/base/real.h"
#include "runtime/sched/sched.h"
#include "runtime/sched/timers.h"

#define START (100000 * GS_SECOND)    /* what the virtual monotonic clock reads at first */
#define LONGEST (100 * 365 * 86400ll) /* seconds; a wait past this has no deadline */

/* There is one passage for each period of the kernel's coarse clock in which time was skipped, so this many
 * cover at least 4 s. */
#define MAX_PASSAGES 4096

struct gs_clock gs_clock;

/* A ring of pairs that relate the real wall clock to the virtual one. Whatever the kernel stamped with a time
 * before `real` had already happened when the virtual clock read `shown`. */
static struct passage { uint64_t real, shown; } passages[MAX_PASSAGES];
static size_t passage_count;

static uint64_t read_real(clockid_t clock) {
    struct timespec time;
    GS_REAL(clock_gettime)(clock, &time);
    return time.tv_sec * GS_SECOND + time.tv_nsec;
}

uint64_t gs_real_time(void) {
    return read_real(CLOCK_MONOTONIC);
}

uint64_t gs_real_wall_time(void) {
    return read_real(CLOCK_REALTIME);
}

/* The kernel stamps files by its coarse clock, so only the first skip at each reading of that clock is worth
 * recording. */
static void note_passage(void) {
    uint64_t real = read_real(CLOCK_REALTIME_COARSE);
    if (!passage_count || passages[(passage_count - 1) % MAX_PASSAGES].real != real)
        passages[passage_count++ % MAX_PASSAGES] = (struct passage){real, gs_clock_peek(CLOCK_REALTIME)};
}

uint64_t gs_wall_time_at(uint64_t stamp) {
    uint64_t shown = gs_clock_peek(CLOCK_REALTIME);
    for (size_t back = 1; back <= passage_count && back <= MAX_PASSAGES; back++) {
        const struct passage *passage = &passages[(passage_count - back) % MAX_PASSAGES];
        if (passage->real <= stamp)
            break;
        shown = passage->shown;
    }
    return shown;
}

void gs_clock_init(void) {
    if (gs.settings.real_time) {
        gs_clock.now = gs_real_time();
        gs_clock.wall_offset = read_real(CLOCK_REALTIME) - gs_clock.now;
    } else {
        /* The clock goes on from a parent's, or from before an exec. */
        bool goes_on = gs.is_child || gs.channel->started;
        gs_clock.now = goes_on && gs.channel->latest_time > START ? gs.channel->latest_time : START;
        gs_clock.wall_offset = gs.settings.epoch * GS_SECOND - START;
    }
    gs_clock.asleep = gs_clock.now;
    note_passage();
}

void gs_clock_after_fork(void) {
    gs_clock.asleep = gs_clock.now; /* a child's processor time starts at zero */
    gs_timers_after_fork();
}

void gs_clock_skip(uint64_t length) {
    note_passage();
    gs_clock_advance(length);
    gs_clock.asleep += length;
    if (gs.plan.calibrate)
        gs.channel->profile.slept += length;
}

void gs_clock_catch_up(void) {
    uint64_t before = gs_clock.now, latest = gs.channel->latest_time;
    note_passage();
    gs_clock_advance(latest > before ? latest - before : 0);
    gs_clock.asleep += gs_clock.now - before;
}

static bool is_wall_clock(clockid_t clock) {
    return clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_REALTIME_ALARM ||
           clock == CLOCK_TAI;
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
    return gs_clock_peek(clock);
}

uint64_t gs_clock_peek(clockid_t clock) {
    if (gs_is_processor_clock(clock))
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

struct timespec gs_real_deadline(clockid_t clock, const struct timespec *time) {
    uint64_t deadline = gs_deadline_at(clock, time);
    if (deadline == GS_FOREVER || gs.settings.real_time)
        return *time;
    return gs_timespec(read_real(clock) + (deadline > gs_clock.now ? deadline - gs_clock.now : 0));
}

struct timespec gs_time_left(uint64_t deadline) {
    return gs_timespec(deadline > gs_clock.now ? deadline - gs_clock.now : 0);
}

const struct timespec *gs_on_clock(clockid_t wanted, clockid_t clock, const struct timespec *time,
                                   struct timespec *result) {
    struct timespec now = {0}, wanted_now = {0};
    *result = (struct timespec){.tv_nsec = -1};
    if (!gs_is_wait_clock(clock))
        return result;
    if (clock == wanted || !time || !gs_timespec_valid(time) || time->tv_sec < 0)
        return time;
    gs_syscall(SYS_clock_gettime, clock, &now);
    gs_syscall(SYS_clock_gettime, wanted, &wanted_now);
    uint64_t end = gs_nanoseconds(time), start = gs_nanoseconds(&now);
    *result = gs_timespec(gs_nanoseconds(&wanted_now) + (end > start ? end - start : 0));
    return result;
}

/* The strategies' one stream of random numbers. */
#include "runtime/sched/strategies/strategy.h"

#define SPARED_SHARE 32 /* of the time for stalls, which even a long stall leaves */

static uint64_t stream, draws;

void gs_seed_strategy(uint64_t seed) {
    stream = seed;
    draws = 0;
}

uint64_t gs_below(uint64_t limit) {
    return (uint64_t)(((unsigned __int128)gs_mix(stream, draws++) * limit) >> 64);
}

bool gs_one_in(uint64_t n) {
    return gs_below(n) == 0;
}

uint64_t gs_log_uniform(uint64_t limit) {
    uint64_t floor = 1ull << gs_below(64 - __builtin_clzll(limit | 1));
    return floor + gs_below(floor);
}

static unsigned count_other_threads(void) {
    struct gs_thread *thread;
    unsigned count = 0;
    TAILQ_FOREACH(thread, &gs_sched.runnable, in_queue) {
        count += gs_can_run(thread);
    }
    return count;
}

struct gs_thread *gs_nth_thread(const struct gs_moment *moment, uint64_t index) {
    struct gs_thread *thread;
    unsigned count = count_other_threads();
    index %= count ? count : 1;
    TAILQ_FOREACH(thread, &gs_sched.runnable, in_queue) {
        if (gs_can_run(thread) && index-- == 0)
            return thread;
    }
    return moment->standard;
}

struct gs_thread *gs_random_thread(const struct gs_moment *moment) {
    unsigned count = count_other_threads();
    return count ? gs_nth_thread(moment, gs_below(count)) : moment->standard;
}

uint64_t gs_random_stall(void) {
    static const uint64_t lengths[] = {200 * GS_MICROSECOND, 2 * GS_MILLISECOND, 20 * GS_MILLISECOND,
                                       GS_FOREVER};
    return lengths[gs_below(GS_LENGTH(lengths))];
}

uint64_t gs_endless_stall(void) {
    uint64_t left = gs_stall_left();
    return gs_one_in(2)                           ? left - left / 2
           : gs.channel->profile.has_long_timeout ? left
                                                  : left - left / SPARED_SHARE;
}

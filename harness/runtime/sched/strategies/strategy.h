/* A strategy is a seeded source of choices. A new one is a file here, a name in GS_STRATEGIES and a line
 * in decide.c's table. It may read the plan, the profile and the threads, and write only priorities. */
#ifndef GS_STRATEGY_H
#define GS_STRATEGY_H

#include "runtime/sched/decide.h"

struct gs_strategy {
    void (*begin)(void);
    /* `next` must be a thread that can run: the running one, unless the event is GS_EV_BLOCK. */
    struct gs_choice (*choose)(const struct gs_moment *moment);
    void (*meet)(struct gs_thread *thread); /* each thread once, after begin(); may be NULL */
};
extern const struct gs_strategy gs_starve, gs_pos, gs_pct, gs_rare, gs_random, gs_steer, gs_fuzz;

/* dice.c */
void gs_seed_strategy(uint64_t seed);
uint64_t gs_below(uint64_t limit);
bool gs_one_in(uint64_t n);
/* From 1 to about `limit`, each order of magnitude being as likely as the next. */
uint64_t gs_log_uniform(uint64_t limit);
struct gs_thread *gs_random_thread(const struct gs_moment *moment);
uint64_t gs_random_stall(void);

/* A number that is the same for a spot all through a run, and quick to get. */
static inline uint32_t gs_lot_of(uint64_t salt, uint32_t spot) {
    return (uint32_t)((salt | 1) * spot >> 32);
}

/* priority.c */
uint32_t gs_random_priority(void);
void gs_set_priority(struct gs_thread *thread, uint32_t priority);
void gs_demote(struct gs_thread *thread);
void gs_promote(struct gs_thread *thread);
struct gs_thread *gs_highest_priority(const struct gs_moment *moment);

/* targets.c: a few moments of the run, drawn by spot rather than by step, so that a line which runs once
 * is as likely as a loop that runs a million times. */
#define GS_MAX_TARGETS 4

struct gs_targets {
    size_t count;
    struct gs_target {
        uint32_t spot, seen;
        uint32_t next,
            period;      /* the visit that hits, from 1, and how many more until another does; 0 for never */
        uint32_t thread; /* one that came there in the profile */
    } items[GS_MAX_TARGETS];
    uint64_t salt;
    uint32_t novel_share, novel_left; /* of 2^32: so many of the spots outside the profile are targets too */
    uint32_t novel_rank;              /* or the nth of them in the program's own code is; 0 for none */
};

void gs_profile_count(const struct gs_moment *moment);
/* The number of scheduling points in the profile. */
uint64_t gs_profile_points(void);
void gs_targets_draw(struct gs_targets *targets, size_t count, bool allocations);
bool gs_targets_hit(struct gs_targets *targets, const struct gs_moment *moment);

/* fuzz.c: this strategy takes every decision itself, so it has no policy of collect.c beside it. */
void gs_fuzz_observe(const struct gs_moment *moment);
int gs_fuzz_collection(const struct gs_moment *moment);

/* collect.c: when to collect. Every strategy is paired with one of these policies, by the seed. */
void gs_collect_policy_begin(void);
bool gs_collect_policy_active(void);
int gs_collect_policy_choose(const struct gs_moment *moment, int young);
/* Collect at the next chance, whatever the policy. */
void gs_collect_soon(int generation);

#endif

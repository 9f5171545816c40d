/* A strategy is a seeded source of choices. A new one is a file here and a line in GS_STRATEGIES.
 * It may read the plan, the profile and the threads, and write only priorities. */
#ifndef GS_STRATEGY_H
#define GS_STRATEGY_H

#include "runtime/sched/decide.h"

/* The decisions that a strategy shares with others: when to collect, and what to do at special moments. */
struct gs_rules {
    void (*begin)(void);
    /* Comes before the strategy's choose(), and returns true if it has made the choice itself. */
    bool (*override)(const struct gs_moment *moment, struct gs_choice *choice);
    /* Whether collect() should be asked about an allocation. It is called for each one, and must be quick. */
    bool (*may_collect)(enum gs_chance chance);
    int (*collect)(const struct gs_moment *moment, int young, int dying_generation);
    void (*ending)(void); /* The program's main code has ended. It may be NULL. */
    /* How late an event loop's wake-up or an arrival is, in nanoseconds. It may be NULL. */
    uint64_t (*delay)(const struct gs_moment *moment);
};
extern const struct gs_rules gs_usual_rules;
/* For a strategy that has one aim, which other forced events would only spoil. */
extern const struct gs_rules gs_no_rules;

struct gs_strategy {
    const struct gs_rules *rules;
    void (*begin)(void);
    /* `next` must be a thread that can run: the running one, unless the event is GS_EV_BLOCK; or a stalled
     * one, whose stall then ends. */
    struct gs_choice (*choose)(const struct gs_moment *moment);
    void (*meet)(struct gs_thread *thread); /* called once for each thread, after begin(); may be NULL */
};
#define X(name, text, turns) extern const struct gs_strategy gs_strategy_##name;
GS_OWN_STRATEGIES(X)
#undef X

/* random_numbers.c */
void gs_seed_strategy(uint64_t seed);
uint64_t gs_below(uint64_t limit);
bool gs_one_in(uint64_t n);
/* From 1 to about `limit`, each order of magnitude being as likely as the next. */
uint64_t gs_log_uniform(uint64_t limit);
/* The thread at `index` among the other threads that can run, oldest first; the index wraps around. Returns
 * the default policy's choice if no other thread can run. */
struct gs_thread *gs_nth_thread(const struct gs_moment *moment, uint64_t index);
struct gs_thread *gs_random_thread(const struct gs_moment *moment);
/* It may be GS_FOREVER, which gs_endless_stall() turns into a length. */
uint64_t gs_random_stall(void);
/* Most or half of the time that is left for stalls, so that later ones have some too. It is all of that time
 * only where nothing less would outlast a timeout of the program's. */
uint64_t gs_endless_stall(void);
/* Whether the strategy may switch to a thread that it has stalled. */
static inline bool gs_can_resume(const struct gs_moment *moment, const struct gs_thread *thread) {
    return thread && moment->event != GS_EV_BLOCK && gs_is_stalled(thread) && gs_can_run(thread);
}

/* A quick hash of a spot. With one salt for a whole run, it picks the same random set of spots all through
 * that run. */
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
        uint32_t next;   /* the visit that hits next, counted from 1 */
        uint32_t period; /* visits from one hit to the next; 0 for a single hit */
        uint32_t thread; /* a thread that visited the spot in the profile */
    } items[GS_MAX_TARGETS];
    uint64_t salt;
    /* A novel spot is one that the profile lacks. */
    uint32_t novel_share; /* the share of novel spots that are targets too, as a fraction of 2^32 */
    uint32_t novel_left;  /* how many more hits those may have */
    uint32_t novel_rank;  /* n makes the nth novel spot in the program's own code a target; 0 for none */
};

enum gs_place_class gs_class_of(const struct gs_moment *moment);
void gs_profile_count(const struct gs_moment *moment);
void gs_profile_note_lingering(void);
/* A target at one visit to the spot, or at many. */
struct gs_target gs_target_at(uint32_t spot);
/* Counts the visit, if the moment is at the target's spot. */
bool gs_target_hit(struct gs_target *target, const struct gs_moment *moment);
/* The number of scheduling points in the profile. */
uint64_t gs_profile_points(void);
void gs_targets_draw(struct gs_targets *targets, size_t count, bool allocations);
bool gs_targets_hit(struct gs_targets *targets, const struct gs_moment *moment);

/* delays.c */
void gs_profile_count_loop_event(enum gs_event event);
uint64_t gs_delay_policy_choose(const struct gs_moment *moment);

/* collect.c: when to collect. The usual rules choose one of these policies, by the seed. */
void gs_collect_policy_begin(void);
bool gs_collect_policy_active(void);
int gs_collect_policy_choose(const struct gs_moment *moment, int young);
/* Collect at the next chance, whatever the policy. */
void gs_collect_soon(int generation);

#endif

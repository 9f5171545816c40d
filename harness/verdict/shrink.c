/* Takes overrides away for as long as the run still fails in the same way. */
#include "verdict/reduce.h"
#include "verdict/verdict.h"

#include <stdlib.h>
#include <string.h>

/* The budget is a number of trials, so that the result is the same on a busy machine. A long run gets fewer:
 * all trials together pass about MOST_STEPS points. */
#define MOST_STEPS 4000000
#define FEWEST_TRIALS 120
#define MOST_TRIALS 500
#define SMALL_SHARE 4 /* Once FEW_OVERRIDES are left, this part of the budget must do. */
#define FEW_OVERRIDES 3
#define SMALL_ENOUGH 1 /* Most races need just one override, a stall. */
/* A single stall is tried first at only this many preemptions, the nearest to the failure. */
#define QUICK_STALLS 6
#define WORTH_A_NEW_SEARCH 4 /* with fewer overrides, a fresh search seldom finds a simpler way */
#define MANY_OVERRIDES 10    /* So many overrides often depend on each other, and cannot go one by one. */
#define QUICK_SEARCH_RUNS 30 /* of a fresh search before overrides are removed */
#define SEARCH_RUNS 300      /* in all, if time is left at the end */
#define FIRST_VISITS 3       /* that are tried for one stall alone */
#define PAIRS_TRIED 10
#define SWAPS_TRIED 3
#define VISITS_TRIED 24 /* for one stop alone */

struct shrinker {
    struct worker *worker;
    struct schedule *best;
    const char *fingerprint;
    struct limits limits;
    uint64_t trials, budget;
};

static bool has_time(const struct shrinker *shrinker) {
    return !interrupted &&
           shrinker->trials < shrinker->budget / (shrinker->best->count <= FEW_OVERRIDES ? SMALL_SHARE : 1);
}

static void set_budget(struct shrinker *shrinker, const struct outcome *outcome) {
    uint64_t trials = MOST_STEPS / (outcome->channel->processes[0].steps + 1);
    shrinker->budget = trials < FEWEST_TRIALS ? FEWEST_TRIALS : trials > MOST_TRIALS ? MOST_TRIALS : trials;
}

/* Runs and frees `candidate`. If the run fails alike and has forced at most `most` overrides, those become
 * the best schedule. */
static bool attempt(struct shrinker *shrinker, struct schedule candidate, size_t most) {
    bool better = false;
    candidate.plan.by_site = true;
    if (has_time(shrinker)) {
        struct outcome outcome = worker_run(shrinker->worker, &candidate, shrinker->limits);
        if (!shrinker->trials++)
            set_budget(shrinker, &outcome);
        better = outcome.channel->made_count <= most && fails_with(&outcome, shrinker->fingerprint);
        if (better) {
            schedule_free(shrinker->best);
            *shrinker->best = schedule_of(&outcome);
        }
    }
    schedule_free(&candidate);
    return better;
}

bool can_be_stall(const struct gs_override *override) {
    return override->action != GS_COLLECT && override->event != GS_EV_BLOCK &&
           !gs_is_loop_event(override->event);
}

static bool lacks_visits(const struct schedule *schedule) {
    for (size_t i = 0; i < schedule->count; i++)
        if (!schedule->overrides[i].visit)
            return true;
    return false;
}

/* The first run records the contexts, and the second counts the visits that have them. */
void count_visits(struct worker *worker, struct schedule *schedule, struct limits limits) {
    for (int round = 0; round < 2 && lacks_visits(schedule) && !interrupted; round++) {
        schedule->plan.by_site = true;
        struct outcome outcome = worker_run(worker, schedule, limits);
        schedule->plan.by_site = false;
        if (!outcome_failed(&outcome) || outcome.channel->made_count != schedule->count)
            return;
        schedule_free(schedule);
        *schedule = schedule_of(&outcome);
    }
}

enum kinds { PREEMPTIONS = 1, COLLECTIONS = 2, ALL = 3 };

/* The best schedule without the overrides of those kinds from `start` up to `end`. */
static struct schedule without(const struct schedule *best, enum kinds kinds, size_t start, size_t end) {
    struct schedule rest = {.plan = best->plan};
    for (size_t i = 0; i < best->count; i++)
        if (i < start || i >= end ||
            !(kinds & (best->overrides[i].action == GS_COLLECT ? COLLECTIONS : PREEMPTIONS)))
            *APPEND(rest.overrides, rest.count) = best->overrides[i];
    return rest;
}

static bool try_without(struct shrinker *shrinker, enum kinds kinds, size_t start, size_t end) {
    struct schedule rest = without(shrinker->best, kinds, start, end);
    if (rest.count < shrinker->best->count)
        return attempt(shrinker, rest, rest.count);
    schedule_free(&rest);
    return false;
}

static size_t count_overrides(const void *shrinker) {
    return ((const struct shrinker *)shrinker)->best->count;
}

static bool try_without_any(void *shrinker, size_t start, size_t end) {
    try_without(shrinker, ALL, start, end);
    return has_time(shrinker);
}

static void remove_chunks(struct shrinker *shrinker) {
    reduce_once((struct reduction){shrinker, count_overrides, try_without_any});
}

/* Finds the shortest beginning of the schedule after which the default policy does the rest. Its last
 * override is then the one that opens the window, whatever strategy made the others. */
static void cut_the_end(struct shrinker *shrinker) {
    for (size_t too_few = 0; too_few + 1 < shrinker->best->count && has_time(shrinker);) {
        size_t length = (too_few + shrinker->best->count) / 2;
        if (!try_without(shrinker, ALL, length, SIZE_MAX))
            too_few = length;
    }
}

static struct gs_override as_stall(const struct shrinker *shrinker, struct gs_override override) {
    if (override.action != GS_STOP) {
        override.action = GS_STALL;
        override.argument = shrinker->worker->settings.max_stall / STALL_SHARE;
    }
    return override;
}

/* Tries the best schedule with a stall in the place of the overrides of those kinds from `start` up to `end`.
 */
static bool try_stall(struct shrinker *shrinker, struct gs_override stall, enum kinds kinds, size_t start,
                      size_t end) {
    struct schedule candidate = without(shrinker->best, kinds, start, end);
    *APPEND(candidate.overrides, candidate.count) = as_stall(shrinker, stall);
    if (candidate.count < shrinker->best->count)
        return attempt(shrinker, candidate, shrinker->best->count - 1);
    schedule_free(&candidate);
    return false;
}

/* Many switches often do no more than keep one thread waiting, which one stall does too. */
static void try_one_stall(struct shrinker *shrinker, size_t most_places) {
    const struct schedule *best = shrinker->best;
    for (size_t i = best->count; i-- && best->count > SMALL_ENOUGH && has_time(shrinker);) {
        if (i >= best->count || !can_be_stall(&best->overrides[i]))
            continue;
        if (!most_places--)
            return;
        struct gs_override stall = best->overrides[i];
        (void)(try_stall(shrinker, stall, PREEMPTIONS, 0, SIZE_MAX) ||
               (i && try_stall(shrinker, stall, PREEMPTIONS, i, SIZE_MAX)) ||
               (i + 1 < best->count && try_stall(shrinker, stall, PREEMPTIONS, 0, i + 1)));
    }
}

/* The index of the last override that a stall can stand in for, or SIZE_MAX. */
static size_t last_preemption(const struct schedule *schedule) {
    size_t index = schedule->count;
    while (index-- && !can_be_stall(&schedule->overrides[index]))
        continue;
    return index;
}

/* The overrides before the last often only bring its thread there at the right moment. Under the default
 * policy another visit to the same site may do, or the same visit by a thread that runs earlier. */
static void try_last_alone(struct shrinker *shrinker) {
    const struct schedule *best = shrinker->best;
    if (best->count <= SMALL_ENOUGH || last_preemption(best) == SIZE_MAX)
        return;
    struct gs_override last = best->overrides[last_preemption(best)];
    uint32_t threads[] = {last.thread, gs_thread_id("0.1"), gs_thread_id("0.2")};
    for (size_t i = 0; i < LENGTH(threads); i++)
        for (uint32_t visit = 0; visit <= (i ? 1 : FIRST_VISITS) && (!i || threads[i] != last.thread);
             visit++) {
            struct gs_override stall = last;
            stall.thread = threads[i];
            stall.visit = visit ? visit : last.visit;
            if ((!visit || visit != last.visit) && try_stall(shrinker, stall, ALL, 0, SIZE_MAX))
                return;
        }
}

static bool try_pair(struct shrinker *shrinker, struct gs_override first, struct gs_override last) {
    struct schedule pair = {.plan = shrinker->best->plan};
    *APPEND(pair.overrides, pair.count) = as_stall(shrinker, first);
    *APPEND(pair.overrides, pair.count) = as_stall(shrinker, last);
    return attempt(shrinker, pair, 2);
}

/* The threads of a pool are alike, and under the default policy each may get the other's job. */
static bool try_pair_swapped(struct shrinker *shrinker, struct gs_override first, struct gs_override last) {
    uint32_t thread = first.thread;
    first.thread = last.thread;
    last.thread = thread;
    return try_pair(shrinker, first, last);
}

/* Tries the last override with one stall before it. Often all the earlier overrides only make another thread
 * late. */
static void try_two_stalls(struct shrinker *shrinker) {
    const struct schedule *best = shrinker->best;
    if (best->count <= 2 || last_preemption(best) == SIZE_MAX)
        return;
    struct gs_override last = best->overrides[last_preemption(best)];
    for (size_t i = last_preemption(best), tried = 0; i-- && tried < PAIRS_TRIED;)
        if (can_be_stall(&best->overrides[i]) && best->overrides[i].thread != last.thread && ++tried &&
            (try_pair(shrinker, best->overrides[i], last) ||
             (tried <= SWAPS_TRIED && try_pair_swapped(shrinker, best->overrides[i], last))))
            return;
    struct gs_override start = {
        .thread = last.argument, .event = GS_EV_START, .count = 1, .site = GS_EV_START};
    if (last.action == GS_SWITCH)
        try_pair(shrinker, start, last);
}

/* These take few trials, however long the schedule is. */
static void try_short_cuts(struct shrinker *shrinker) {
    cut_the_end(shrinker);
    count_visits(shrinker->worker, shrinker->best, shrinker->limits);
    try_last_alone(shrinker);
    try_two_stalls(shrinker);
}

/* A fresh search may reach the same failure with fewer overrides than the schedule that first met it. */
static void search_again(struct shrinker *shrinker, uint64_t first, uint64_t end) {
    for (uint64_t i = first; i < end && shrinker->best->count >= WORTH_A_NEW_SEARCH && has_time(shrinker);
         i++) {
        struct schedule fresh = {.plan = shrinker->best->plan};
        fresh.plan.strategy = GS_STRATEGY_STARVE;
        fresh.plan.seed = gs_mix(fresh.plan.seed, i);
        fresh.plan.sweep = fresh.plan.gc_threshold = 0;
        if (attempt(shrinker, fresh, shrinker->best->count - 1)) {
            count_visits(shrinker->worker, shrinker->best, shrinker->limits);
            try_short_cuts(shrinker);
            remove_chunks(shrinker);
        }
    }
}

/* The switches before a stop often only bring its thread there, which the default schedule does too, on some
 * visit to the same site. */
static void try_one_stop(struct shrinker *shrinker) {
    struct gs_hunt hunt = {.most_stops = 1};
    for (size_t i = 0; i < shrinker->best->count && !hunt.stop.hit; i++)
        if (shrinker->best->overrides[i].action == GS_STOP) {
            hunt.stop.argument = shrinker->best->overrides[i].argument;
            hunt.site = shrinker->best->overrides[i].site;
        }
    for (; hunt.stop.hit && hunt.skip < VISITS_TRIED && shrinker->best->count >= WORTH_A_NEW_SEARCH;
         hunt.skip++) {
        struct schedule fresh = {.plan = shrinker->best->plan};
        fresh.plan.hunt = hunt;
        attempt(shrinker, fresh, 1);
    }
}

void shrink(struct worker *worker, struct schedule *schedule, const char *fingerprint, struct limits limits) {
    struct shrinker shrinker = {worker, schedule, fingerprint, limits, 0, FEWEST_TRIALS};
    size_t last_collection = 0;
    count_visits(worker, schedule, limits);
    if (!try_without(&shrinker, COLLECTIONS, 0, SIZE_MAX)) {
        for (size_t i = 0; i < schedule->count; i++)
            last_collection = schedule->overrides[i].action == GS_COLLECT ? i : last_collection;
        try_without(&shrinker, COLLECTIONS, 0, last_collection);
    }
    try_without(&shrinker, PREEMPTIONS, 0, SIZE_MAX);
    if (schedule->plan.withhold) {
        struct schedule candidate = without(schedule, ALL, 0, 0);
        candidate.plan.withhold = false;
        attempt(&shrinker, candidate, schedule->count);
    }
    try_short_cuts(&shrinker);
    try_one_stop(&shrinker);
    try_one_stall(&shrinker, QUICK_STALLS);
    if (schedule->count > MANY_OVERRIDES)
        search_again(&shrinker, 0, QUICK_SEARCH_RUNS);
    remove_chunks(&shrinker);
    for (size_t before = SIZE_MAX; schedule->count < before;) {
        before = schedule->count;
        try_last_alone(&shrinker);
        try_two_stalls(&shrinker);
        try_one_stall(&shrinker, SIZE_MAX);
        remove_chunks(&shrinker);
    }
    search_again(&shrinker, QUICK_SEARCH_RUNS, SEARCH_RUNS);
}

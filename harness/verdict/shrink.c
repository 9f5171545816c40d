/* Takes overrides away for as long as the run still fails in the same way. */
#include "verdict/reduce.h"
#include "verdict/verdict.h"

#include <stdlib.h>
#include <string.h>

/* Shrinking takes BUDGET seconds, or up to LONGEST for as long as it has made fewer than FEWEST_TRIALS. */
#define BUDGET 2.0
#define LONGEST 6.0
#define FEWEST_TRIALS 150
#define SMALL_ENOUGH 1 /* override; most races need just one stall */
/* A single stall is tried first at only this many preemptions, the nearest to the failure. */
#define QUICK_STALLS 6
#define WORTH_A_NEW_SEARCH 4 /* with fewer overrides, a fresh search seldom finds a simpler way */
#define MANY_OVERRIDES 10    /* So many overrides often depend on each other, and cannot go one by one. */
#define QUICK_SEARCH_RUNS 30 /* of a fresh search before overrides are removed */
#define SEARCH_RUNS 300      /* in all, if time is left at the end */
/* A stall that replaces switches lasts max_stall divided by this, which leaves time for other stalls. */
#define STALL_SHARE 8
#define VISITS_TRIED 24 /* for one stop alone */

struct shrinker {
    struct worker *worker;
    struct schedule *best;
    const char *fingerprint;
    struct limits limits;
    double start;
    unsigned trials;
};

static bool has_time(const struct shrinker *shrinker) {
    return !interrupted &&
           seconds_now() - shrinker->start < (shrinker->trials < FEWEST_TRIALS ? LONGEST : BUDGET);
}

/* Runs and frees `candidate`. If the run fails alike and has forced at most `most` overrides, those become
 * the best schedule. */
static bool attempt(struct shrinker *shrinker, struct schedule candidate, size_t most) {
    bool better = false;
    candidate.plan.by_site = true;
    if (has_time(shrinker)) {
        struct outcome outcome = worker_run(shrinker->worker, &candidate, shrinker->limits);
        shrinker->trials++;
        better = outcome.channel->made_count <= most && fails_with(&outcome, shrinker->fingerprint);
        if (better) {
            schedule_free(shrinker->best);
            *shrinker->best = schedule_of(&outcome);
        }
    }
    schedule_free(&candidate);
    return better;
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

/* Many switches often do no more than keep one thread waiting, which one stall does too. */
static void try_one_stall(struct shrinker *shrinker, size_t most_places) {
    const struct schedule *best = shrinker->best;
    for (size_t i = best->count; i-- && best->count > SMALL_ENOUGH && has_time(shrinker);) {
        if (i >= best->count || best->overrides[i].action == GS_COLLECT ||
            best->overrides[i].event == GS_EV_BLOCK)
            continue;
        if (!most_places--)
            return;
        for (int keep_earlier = 0; keep_earlier < 2; keep_earlier++) {
            struct gs_override stall = best->overrides[i];
            struct schedule candidate = without(best, PREEMPTIONS, keep_earlier ? i : 0, best->count);
            stall.action = GS_STALL;
            stall.argument = shrinker->worker->settings.max_stall / STALL_SHARE;
            *APPEND(candidate.overrides, candidate.count) = stall;
            if (candidate.count >= best->count)
                schedule_free(&candidate);
            else if (attempt(shrinker, candidate, best->count - 1))
                break;
        }
    }
}

/* A fresh search may reach the same failure with fewer overrides than the schedule that first met it. */
static void search_again(struct shrinker *shrinker, uint64_t first, uint64_t end) {
    for (uint64_t i = first; i < end && shrinker->best->count >= WORTH_A_NEW_SEARCH && has_time(shrinker);
         i++) {
        struct schedule fresh = {.plan = shrinker->best->plan};
        fresh.plan.strategy = GS_STRATEGY_STARVE;
        fresh.plan.seed = gs_mix(fresh.plan.seed, i);
        fresh.plan.sweep = 0;
        if (attempt(shrinker, fresh, shrinker->best->count - 1)) {
            attempt(shrinker, without(shrinker->best, ALL, 0, 0), shrinker->best->count);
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
    struct shrinker shrinker = {worker, schedule, fingerprint, limits, seconds_now(), 0};
    size_t last_collection = 0;
    if (schedule->count)
        /* This run removes nothing. It records the visit of each override, by which later trials find it. */
        attempt(&shrinker, without(schedule, ALL, 0, 0), schedule->count);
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
    try_one_stop(&shrinker);
    try_one_stall(&shrinker, QUICK_STALLS);
    if (schedule->count > MANY_OVERRIDES)
        search_again(&shrinker, 0, QUICK_SEARCH_RUNS);
    remove_chunks(&shrinker);
    for (size_t before = SIZE_MAX; schedule->count < before;) {
        before = schedule->count;
        try_one_stall(&shrinker, SIZE_MAX);
        remove_chunks(&shrinker);
    }
    search_again(&shrinker, QUICK_SEARCH_RUNS, SEARCH_RUNS);
}

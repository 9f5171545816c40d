/* When a run forces a collection. Collecting often finds the bugs that need a collection at the wrong
 * moment, but removes the garbage that other bugs need, so the policies take turns. */
#include "runtime/sched/strategies/strategy.h"

#define MOST_COLLECTIONS 2000 /* by chance or by threshold, unless the user chose the threshold */

enum policy { OWN_THRESHOLDS, LOW_THRESHOLD, AT_TARGETS, AT_SOME_PLACES };

static enum policy policy;
static struct gs_targets targets;
static uint64_t threshold, place_odds, left;
static int soon = GS_NO_COLLECTION;

void gs_collect_policy_begin(void) {
    left = gs.plan.gc_threshold ? UINT64_MAX : MOST_COLLECTIONS;
    threshold = gs.plan.gc_threshold ? gs.plan.gc_threshold : gs_log_uniform(63);
    place_odds = 4 * gs_log_uniform(31);
    gs_targets_draw(&targets, 1 + gs_below(GS_MAX_TARGETS), true);
    /* With one thread there is nothing but the collector to vary. */
    bool threaded = gs_profile_points() > 0;
    if (gs.plan.gc_threshold)
        policy = LOW_THRESHOLD;
    else if (gs.plan.withhold)
        policy = gs_one_in(2) ? AT_TARGETS : AT_SOME_PLACES;
    else
        policy = threaded && gs_one_in(2) ? OWN_THRESHOLDS : LOW_THRESHOLD + gs_below(3);
}

bool gs_collect_policy_active(void) {
    return (policy != OWN_THRESHOLDS && left) || soon != GS_NO_COLLECTION;
}

void gs_collect_soon(int generation) {
    soon = generation;
}

static bool is_due(const struct gs_moment *moment, int young) {
    switch (policy) {
    case LOW_THRESHOLD:
        return (uint64_t)young >= threshold;
    case AT_TARGETS:
        return gs_targets_hit(&targets, moment);
    case AT_SOME_PLACES:
        return young > 0 && gs_mix(targets.salt, moment->place) % place_odds == 0;
    default:
        return false;
    }
}

int gs_collect_policy_choose(const struct gs_moment *moment, int young) {
    int generation = soon;
    soon = GS_NO_COLLECTION;
    if (generation != GS_NO_COLLECTION || !left || !is_due(moment, young))
        return generation;
    left--;
    /* An object that was alive at an earlier forced collection is no longer in the youngest generation. */
    return policy != LOW_THRESHOLD && gs_one_in(4) ? 1 : 0;
}

/* When a run forces a collection. Collecting often finds the bugs that need a collection at the wrong
 * moment, but removes the garbage that other bugs need, so the policies take turns. */
#include "runtime/sched/holds.h"
#include "runtime/sched/strategies/strategy.h"

/* The most collections that a policy forces in one run. A threshold that the user chose has no limit. */
#define MOST_COLLECTIONS 2000

/* A lock counts as just taken for this many steps. An older hold is more likely a signal between threads,
 * such as the lock that a thread holds until it ends. */
#define FRESH_LOCK_STEPS 32
#define LARGEST_THRESHOLD 63 /* young containers; a larger one is quicker, and tries fewer moments */
/* One in so many runs with threads forces no collection, and so keeps its garbage. */
#define OWN_THRESHOLDS_ODDS 3
/* A policy picks one in n spots, and each run draws n up to these limits. A small n tries more spots in a
 * run, and a large n leaves more garbage for each collection. AT_SOME_SPOTS has no second condition to meet,
 * so its n is scaled up. */
#define SOME_SPOTS_ODDS 31
#define SOME_SPOTS_SCALE 4
#define NARROW_POLICY_ODDS 15
#define SHORT_CALL 4            /* allocations; a longer call into C gets ever fewer collections */
#define OLDER_GENERATION_ODDS 4 /* one in so many forced collections includes generation 1 */

/* UNDER_A_LOCK and WITHIN_A_CALL aim where a finalizer does harm: it may want the lock, or change what the C
 * code is using. */
enum policy {
    OWN_THRESHOLDS,
    LOW_THRESHOLD,
    AT_TARGETS,
    AT_SOME_SPOTS,
    UNDER_A_LOCK,
    WITHIN_A_CALL,
    POLICIES
};

static enum policy policy;
static struct gs_targets targets;
static uint64_t threshold, left;
static uint32_t spot_share; /* the share of spots that the policy picks, as a fraction of 2^32 */
static int soon = GS_NO_COLLECTION;

void gs_collect_policy_begin(void) {
    left = gs.plan.gc_threshold ? UINT64_MAX : MOST_COLLECTIONS;
    threshold = gs.plan.gc_threshold ? gs.plan.gc_threshold : gs_log_uniform(LARGEST_THRESHOLD);

    gs_targets_draw(&targets, 1 + gs_below(GS_MAX_TARGETS), true);
    /* With one thread there is nothing but the collector to vary. */
    bool threaded = gs_profile_points() > 0;
    if (gs.plan.gc_threshold)
        policy = LOW_THRESHOLD;
    else if (gs.plan.withhold)
        policy = AT_TARGETS + gs_below(POLICIES - AT_TARGETS);
    else
        policy = threaded && gs_one_in(OWN_THRESHOLDS_ODDS)
                     ? OWN_THRESHOLDS
                     : LOW_THRESHOLD + gs_below(POLICIES - LOW_THRESHOLD);
    spot_share = UINT32_MAX / (policy == AT_SOME_SPOTS ? SOME_SPOTS_SCALE * gs_log_uniform(SOME_SPOTS_ODDS)
                                                       : gs_log_uniform(NARROW_POLICY_ODDS));
}

bool gs_collect_policy_active(void) {
    return (policy != OWN_THRESHOLDS && left) || soon != GS_NO_COLLECTION;
}

void gs_collect_soon(int generation) {
    soon = generation;
}

static bool has_just_locked(const struct gs_thread *self) {
    const struct gs_hold *newest = LIST_FIRST(&self->holds);
    return newest && gs_sched.steps - newest->step < FRESH_LOCK_STEPS;
}

/* A Python instruction that allocates again and again is taken to be a call into C. */
static bool is_within_a_call(const struct gs_moment *moment) {
    static uint32_t site, allocations;
    allocations = moment->site == site ? allocations + 1 : 0;
    site = moment->site;
    return allocations && (allocations < SHORT_CALL || gs_one_in(allocations));
}

static bool is_due(const struct gs_moment *moment, int young) {
    bool chosen = young > 0 && gs_lot_of(targets.salt, moment->spot) < spot_share;
    switch (policy) {
    case LOW_THRESHOLD:
        return (uint64_t)young >= threshold;
    case AT_TARGETS:
        return gs_targets_hit(&targets, moment);
    case AT_SOME_SPOTS:
        return chosen;
    case UNDER_A_LOCK:
        return chosen && has_just_locked(moment->self);
    case WITHIN_A_CALL:
        return is_within_a_call(moment) && chosen;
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
    return policy != LOW_THRESHOLD && gs_one_in(OLDER_GENERATION_ODDS) ? 1 : 0;
}

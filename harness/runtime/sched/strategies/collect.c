/* When a run forces a collection. Collecting often finds the bugs that need a collection at the wrong
 * moment, but removes the garbage that other bugs need, so the policies take turns. */
#include "runtime/sched/holds.h"
#include "runtime/sched/strategies/strategy.h"

#define MOST_COLLECTIONS 2000 /* by chance or by threshold, unless the user chose the threshold */

#define FRESH_LOCK_STEPS \
    32 /* an older hold is more likely a signal between threads, such as a thread's own end */

/* The last two are where a finalizer does harm: it may want the lock, or change what the C code is using. */
enum policy { OWN_THRESHOLDS, LOW_THRESHOLD, AT_TARGETS, AT_SOME_SPOTS, UNDER_A_LOCK, WITHIN_A_CALL };

static enum policy policy;
static struct gs_targets targets;
static uint64_t threshold, left;
static uint32_t spot_share; /* of 2^32 */
static int soon = GS_NO_COLLECTION;

void gs_collect_policy_begin(void) {
    left = gs.plan.gc_threshold ? UINT64_MAX : MOST_COLLECTIONS;
    threshold = gs.plan.gc_threshold ? gs.plan.gc_threshold : gs_log_uniform(63);

    gs_targets_draw(&targets, 1 + gs_below(GS_MAX_TARGETS), true);
    /* With one thread there is nothing but the collector to vary. */
    bool threaded = gs_profile_points() > 0;
    if (gs.plan.gc_threshold)
        policy = LOW_THRESHOLD;
    else if (gs.plan.withhold)
        policy = AT_TARGETS + gs_below(4);
    else
        policy = threaded && gs_one_in(3) ? OWN_THRESHOLDS : LOW_THRESHOLD + gs_below(5);
    spot_share = UINT32_MAX / (policy == AT_SOME_SPOTS ? 4 * gs_log_uniform(31) : gs_log_uniform(15));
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

/* One instruction that allocates again and again is a call into C. A long one gets few collections. */
static bool is_within_a_call(const struct gs_moment *moment) {
    static uint32_t site, allocations;
    allocations = moment->site == site ? allocations + 1 : 0;
    site = moment->site;
    return allocations && (allocations < 4 || gs_one_in(allocations));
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
    return policy != LOW_THRESHOLD && gs_one_in(4) ? 1 : 0;
}

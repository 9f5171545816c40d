/* What each run of a campaign is. */
#include "campaign/campaign.h"

/* A run through exit takes longer than the others, so those get over a quarter of the time. */
#define FINALIZE_EVERY 4
#define CHAOS_EVERY 3
#define SCAN_ALL_EVERY 8
#define STEER_FIRST 16 /* each of the first runs may have a steered child, and then one in so many */
#define NEAR_EVERY 3

/* Its length shares no factor with the intervals above, so each strategy meets each kind of run. */
static const enum gs_strategy_id rotation[] = {GS_STRATEGY_STARVE, GS_STRATEGY_POS,    GS_STRATEGY_PCT,
                                               GS_STRATEGY_STARVE, GS_STRATEGY_RANDOM, GS_STRATEGY_STARVE,
                                               GS_STRATEGY_PCT};

static enum gs_finalize finalize_rule(const struct search *search, uint64_t number) {
    if (search->finalize == FINALIZE_NEVER)
        return GS_FINALIZE_NEVER;
    return search->finalize == FINALIZE_ALWAYS || number % FINALIZE_EVERY == 1
               ? GS_FINALIZE_ALWAYS
               : GS_FINALIZE_IF_THREADS_REMAIN;
}

/* An edit moves a known failure by a few events, so try its overrides a little earlier and later. */
static struct schedule plan_near(const struct schedule *near, uint64_t seed, uint64_t number) {
    struct schedule schedule = {near->plan, duplicate(near->overrides, near->count * sizeof *near->overrides),
                                near->count};
    uint64_t reach = number / NEAR_EVERY;
    for (size_t i = 0; i < schedule.count && reach; i++) {
        uint64_t dice = gs_mix(seed, i), shift = (dice >> 8) % (reach + 1),
                 *count = &schedule.overrides[i].count;
        *count = dice % 2 ? *count + shift : *count > shift ? *count - shift : 1;
    }
    return schedule;
}

struct schedule plan_run(const struct search *search, uint64_t number) {
    uint64_t seed = gs_mix(search->seed, number);
    struct gs_plan plan = {
        .seed = seed, .entropy = gs_mix(seed, 0), .finalize = finalize_rule(search, number)};
    if (number == 1) {
        plan.calibrate = true;
    } else if (search->near && number % NEAR_EVERY == 2) {
        return plan_near(search->near, seed, number);
    } else {
        plan.strategy = search->strategy ? search->strategy : rotation[(number - 2) % LENGTH(rotation)];
        plan.round = number - 2;
        plan.gc_threshold = search->gc_threshold;
        plan.withhold = !search->gc_threshold && gs_mix(seed, 1) % 4 == 0;
        plan.scan_all = number % SCAN_ALL_EVERY == 4;
    }
    return (struct schedule){.plan = plan};
}

bool runs_in_chaos(const struct search *search, bool suits_chaos, uint64_t number) {
    if (search->mode != MODE_UNSTATED)
        return search->mode == MODE_CHAOS;
    return suits_chaos && processor_count() > 1 && number % CHAOS_EVERY == 0;
}

bool plan_steered_run(const struct outcome *parent, uint64_t number, struct schedule *child) {
    const struct gs_warning_record *warning, *chosen = NULL;
    uint64_t seed = gs_mix(parent->channel->plan.seed, 2), predictions = 0;
    if (number > STEER_FIRST && number % STEER_FIRST != 1)
        return false;
    FOR_EACH_RECORD (warning, parent->channel, GS_REC_WARNING)
        if (warning->kind == GS_WARN_LOCK_ORDER && seed % ++predictions == 0)
            chosen = warning;
    if (!chosen)
        return false;
    *child = (struct schedule){.plan = {.seed = seed,
                                        .entropy = parent->channel->plan.entropy,
                                        .round = number + number / STEER_FIRST,
                                        .strategy = GS_STRATEGY_STEER,
                                        .focus = {chosen->places[0], chosen->places[1]},
                                        .finalize = parent->channel->plan.finalize}};
    return true;
}

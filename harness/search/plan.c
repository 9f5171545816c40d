/* What each run of a campaign is. */
#include "search/campaign.h"

/* One in so many runs goes through exit. Where exit is slow, that becomes rarer after the opening runs, down
 * to one in RAREST_FINALIZE. */
#define FINALIZE_EVERY 4
#define RAREST_FINALIZE 64
#define RAREST_WITH_LINGERING 16 /* the same where threads outlive the main code */
#define STRESS_SLOWS 2     /* A stressed run takes about so many times as long as run 1. Its exit does not. */
#define CHEAP_EXIT_ROOM 32 /* see finalize_interval() */
/* Where runs start late, one in so many is still whole. Such a run also goes through exit. */
#define WHOLE_EVERY 16
#define SCAN_ALL_EVERY 32 /* looking through the oldest generation is slow, so few runs do it */
/* Each of the first so many runs may have a steered child, and after them one in so many. */
#define STEER_FIRST 16
/* Where threads outlive the main code, half as many runs again hold one of them back until exit. After so
 * many laps of the lingering spots, only one in LINGER_RARELY of those is left. */
#define LINGERING_LAPS 3
#define LINGER_RARELY 8
#define NEAR_EVERY 3    /* one in so many runs tries a schedule near a known failure */
#define WITHHOLD_ODDS 4 /* one in so many runs withholds the program's own collections */

static enum gs_strategy_id strategy_in_lap(size_t position) {
#define X(name, text, turns) turns,
    static const char turns_of[GS_STRATEGY_COUNT][GS_LAP + 1] = {GS_STRATEGIES(X)};
#undef X
    enum gs_strategy_id strategy = GS_STRATEGY_COUNT - 1;
    while (strategy && turns_of[strategy][position] != 'x')
        strategy--;
    return strategy;
}

/* Where in the profile a run's first target lies. Each run of a strategy moves on by the golden ratio, which
 * covers the profile evenly. Random draws would meet some spots twice and others never. */
static uint64_t sweep_for(const struct search *search, enum gs_strategy_id strategy, uint64_t number) {
    uint64_t laps = (number - 2) / GS_LAP, earlier = 0;
    for (size_t i = 0; i < GS_LAP; i++)
        if (search->strategy || strategy_in_lap(i) == strategy)
            earlier += laps + (i < (number - 2) % GS_LAP);
    return gs_mix(search->seed, strategy) + earlier * GS_GOLDEN_STEP;
}

/* Suppose that a run through exit takes r times as long as run 1 without it. If one in n runs goes through
 * exit, those take about a quarter of the time at the power of two that is next above STRESS_SLOWS * r.
 *
 * Counts of events decide, since they are the same in every shard and on every machine. The measured time is
 * only a check for a program that computes for long between events. It has so much room that no other
 * program comes near to it, however busy the machine is. */
unsigned finalize_interval(const struct gs_profile *profile) {
    struct gs_cost without = profile->costs[GS_AT_FINALIZE], with = profile->costs[GS_AT_END];
    unsigned every = FINALIZE_EVERY,
             rarest = profile->lingering_count ? RAREST_WITH_LINGERING : RAREST_FINALIZE;
    while (every < rarest && without.events &&
           STRESS_SLOWS * with.events >= every * (without.events + EVENTS_FOR_A_FORK) &&
           CHEAP_EXIT_ROOM * (with.nanoseconds - without.nanoseconds) >= every * without.nanoseconds)
        every *= 2;
    return every;
}

uint64_t events_of(const struct gs_profile *profile) {
    return profile->costs[profile->costs[GS_AT_FINALIZE].events ? GS_AT_FINALIZE : GS_AT_END].events;
}

static enum gs_finalize finalize_rule(const struct search *search, uint64_t number) {
    if (search->finalize == FINALIZE_NEVER)
        return GS_FINALIZE_NEVER;
    unsigned every =
        number > OPENING_RUNS && search->finalize_every ? search->finalize_every : FINALIZE_EVERY;
    if (search->finalize == FINALIZE_ALWAYS || number % every == 1)
        return GS_FINALIZE_ALWAYS;
    /* With a daemon thread alive, every run goes through exit. Where exit is very slow, those that do still
     * take most of the time. */
    bool is_spared = search->finalize_every >= RAREST_WITH_LINGERING && number % FINALIZE_EVERY != 1;
    return is_spared ? GS_FINALIZE_NEVER : GS_FINALIZE_IF_THREADS_REMAIN;
}

/* An edit moves a known failure by a few events, so try its overrides a little earlier and later. */
static struct schedule plan_near(const struct schedule *near, uint64_t seed, uint64_t number) {
    struct schedule schedule = {near->plan, duplicate(near->overrides, near->count * sizeof *near->overrides),
                                near->count};
    uint64_t reach = number / NEAR_EVERY;
    for (size_t i = 0; i < schedule.count && reach; i++) {
        uint64_t bits = gs_mix(seed, i), shift = (bits >> 8) % (reach + 1),
                 *count = &schedule.overrides[i].count;
        *count = bits % 2 ? *count + shift : *count > shift ? *count - shift : 1;
    }
    return schedule;
}

static bool plan_lingering(const struct search *search, uint64_t number, struct gs_plan *plan) {
    unsigned every =
        search->finalize_every / 2 > FINALIZE_EVERY ? search->finalize_every / 2 : FINALIZE_EVERY;
    uint64_t round = number / every, eager = LINGERING_LAPS * search->lingering;
    if (!eager || number % every != 3 || search->strategy || search->gc_threshold ||
        search->finalize == FINALIZE_NEVER || (round >= eager && round % LINGER_RARELY))
        return false;
    plan->strategy = GS_STRATEGY_LINGER;
    plan->round = round < eager ? round : eager + round / LINGER_RARELY;
    plan->finalize = GS_FINALIZE_ALWAYS;
    return true;
}

struct schedule plan_run(const struct search *search, uint64_t number) {
    uint64_t seed = gs_mix(search->seed, number);
    struct gs_plan plan = {
        .seed = seed, .entropy = gs_mix(seed, 0), .finalize = finalize_rule(search, number)};
    if (number == 1) {
        plan.calibrate = true;
    } else if (search->near && number % NEAR_EVERY == 2) {
        return plan_near(search->near, seed, number);
    } else if (!plan_lingering(search, number, &plan)) {
        plan.strategy = search->strategy ? search->strategy : strategy_in_lap((number - 2) % GS_LAP);
        plan.sweep = sweep_for(search, plan.strategy, number);
        if (search->is_for_extensions && !search->strategy && number <= OPENING_RUNS && number % 2 == 0)
            plan.strategy = GS_STRATEGY_ABREAST;
        plan.gc_threshold = search->gc_threshold;
        plan.withhold = !search->gc_threshold && gs_mix(seed, 1) % WITHHOLD_ODDS == 0;
        plan.scan_all = number % SCAN_ALL_EVERY == 4;
    }
    struct schedule schedule = {.plan = plan};
    plan_file_try(search, number, &schedule);
    return schedule;
}

enum run_kind kind_of_run(const struct search *search, uint64_t number) {
    if (search->mode == MODE_CHAOS)
        return RUN_IN_CHAOS;
    unsigned every = search->resumes_but_every;
    if (number <= search->whole_runs)
        return RUN_WHOLE;
    if (every && number % every != 1)
        return RUN_RESUMED;
    return search->late && (every ? number / every : number) % WHOLE_EVERY != 1 ? RUN_LATE : RUN_WHOLE;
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

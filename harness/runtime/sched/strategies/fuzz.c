/* Follows the rules of a fuzzer's input, and tells the fuzzer what the run did. It draws no random number. */
#include "runtime/sched/strategies/strategy.h"

/* A rule may apply at every visit of a loop. These limits on one run keep such an input quick. */
#define MOST_PREEMPTIONS 2000
#define MOST_COLLECTIONS 500
#define MOST_FULL_COLLECTIONS 2
#define MOST_PROBES 8 /* slots to try in the table of sightings, before a sighting is dropped */

enum feature { REACHED, HANDED_OFF, COLLECTED };

static uint32_t visits[GS_MAX_RULES];
static unsigned preemptions, collections, full_collections;
static int due_generation = GS_NO_COLLECTION;
static uint32_t last_thread, last_place;

static uint8_t *counter_of(enum feature feature, uint32_t place) {
    return &gs.channel->feedback.counters[gs_mix(feature, place) % GS_COUNTERS];
}

static void count_visit(uint32_t place) {
    uint8_t *counter = counter_of(REACHED, place);
    *counter += *counter < UINT8_MAX;
}

static void add_sighting(const struct gs_moment *moment, uint32_t place) {
    struct gs_sighting key = {place, 0, gs_thread_tag(moment->self->id), moment->event == GS_EV_ALLOC};
    uint64_t hash = gs_mix(place, key.thread);
    for (unsigned probe = 0; probe < MOST_PROBES; probe++) {
        struct gs_sighting *slot = &gs.channel->feedback.sightings[(hash + probe) % GS_SIGHTINGS];
        if (!slot->place)
            *slot = key;
        if (slot->place == place && slot->thread == key.thread && slot->allocates == key.allocates) {
            slot->visits += slot->visits < UINT16_MAX;
            return;
        }
    }
}

static void observe(const struct gs_moment *moment) {
    count_visit(moment->place);
    if (moment->hint == GS_HINT_DYING)
        count_visit(GS_PLACE_DYING);
    if (last_thread && last_thread != moment->self->id)
        *counter_of(HANDED_OFF, last_place) = 1;
    last_thread = moment->self->id;
    /* A thread blocks in the call that it made at its last point. */
    if (moment->event != GS_EV_BLOCK)
        last_place = moment->place;
}

static bool names_place(const struct gs_rule *rule, const struct gs_moment *moment) {
    if (rule->place == GS_PLACE_DYING)
        return moment->hint == GS_HINT_DYING;
    if (rule->place & GS_PLACE_BIT)
        return rule->place == moment->place;
    return gs_mix(rule->place, moment->place) % (1u << rule->place % 8) == 0;
}

/* Counts this visit for each rule that matches, and sets `due_generation` if a rule asks for a collection.
 * Returns the last rule that asks for a switch or a stall here, or NULL. */
static const struct gs_rule *apply_rules(const struct gs_moment *moment) {
    const struct gs_rule *preemption = NULL;
    add_sighting(moment, moment->place);
    if (moment->hint == GS_HINT_DYING)
        add_sighting(moment, GS_PLACE_DYING);
    for (uint32_t i = 0; i < gs.plan.input.count && i < GS_MAX_RULES; i++) {
        const struct gs_rule *rule = &gs.plan.input.rules[i];
        bool preempts = rule->kind <= GS_RULE_STALL && moment->event != GS_EV_ALLOC;
        if ((!preempts && rule->kind != GS_RULE_COLLECT) || !names_place(rule, moment) ||
            (rule->thread && rule->thread != gs_thread_tag(moment->self->id)) ||
            (rule->visit && ++visits[i] != rule->visit))
            continue;
        if (preempts)
            preemption = rule;
        else
            due_generation = rule->argument == GS_FULL_COLLECTION ? 2 : rule->argument % 2;
    }
    return preemption;
}

static struct gs_choice choose(const struct gs_moment *moment) {
    static const uint64_t stalls[] = {2 * GS_MILLISECOND, 5 * GS_MICROSECOND, 200 * GS_MICROSECOND,
                                      20 * GS_MILLISECOND, GS_FOREVER};
    const struct gs_rule *rule = apply_rules(moment);
    if (!rule || preemptions++ >= MOST_PREEMPTIONS)
        return (struct gs_choice){moment->standard, 0};
    return (struct gs_choice){gs_nth_thread(moment, rule->argument),
                              rule->kind == GS_RULE_STALL ? stalls[rule->argument % GS_LENGTH(stalls)] : 0};
}

static int collect(const struct gs_moment *moment, int young, int dying_generation) {
    (void)young, (void)dying_generation;
    count_visit(moment->place);
    apply_rules(moment);
    int generation = due_generation;
    due_generation = GS_NO_COLLECTION;
    if (generation == GS_NO_COLLECTION || collections++ >= MOST_COLLECTIONS)
        return GS_NO_COLLECTION;
    *counter_of(COLLECTED, moment->place) = 1;
    return generation == 2 && full_collections++ >= MOST_FULL_COLLECTIONS ? 1 : generation;
}

/* A process makes only one run, so the variables above are still zero and need no reset. */
static void begin(void) {}

static bool may_collect(enum gs_chance chance) {
    return chance != GS_NO_CHANCE;
}

/* The input takes every decision, so nothing overrides it. */
static bool override(const struct gs_moment *moment, struct gs_choice *choice) {
    (void)moment, (void)choice;
    return false;
}

static const struct gs_rules rules = {
    .begin = begin, .override = override, .may_collect = may_collect, .collect = collect, .observe = observe};
const struct gs_strategy gs_strategy_FUZZ = {.rules = &rules, .begin = begin, .choose = choose};

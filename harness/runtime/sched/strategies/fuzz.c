/* Follows the rules of a fuzzer's input. It draws no random number. */
#include "runtime/sched/strategies/strategy.h"

/* A rule may apply at every visit of a loop. These limits on one run keep such an input quick. */
#define MOST_PREEMPTIONS 2000
#define MOST_COLLECTIONS 500
#define MOST_FULL_COLLECTIONS 2

static uint32_t visits[GS_MAX_RULES];
static unsigned preemptions, collections, full_collections;
static int due_generation = GS_NO_COLLECTION;

static const struct gs_rule *detail_of(const struct gs_rule *rule) {
    return rule + 1 < gs.plan.input.rules + gs.plan.input.count && gs_is_detail(rule + 1) ? rule + 1 : NULL;
}

static uint32_t visit_of(const struct gs_rule *rule) {
    return rule->visit + (detail_of(rule) ? (uint32_t)detail_of(rule)->visit << 16 : 0);
}

static bool names_place(const struct gs_rule *rule, const struct gs_moment *moment) {
    if (rule->place == GS_PLACE_DYING)
        return moment->hint == GS_HINT_DYING;
    if (rule->place & GS_PLACE_BIT)
        return rule->place == moment->place;
    return !gs_is_loop_event(moment->event) &&
           gs_mix(rule->place, moment->place) % (1u << rule->place % 8) == 0;
}

/* Counts this visit for each rule that matches, and sets `due_generation` if a rule asks for a collection.
 * Returns the last rule that asks for a switch or a stall here, or NULL. */
static const struct gs_rule *apply_rules(const struct gs_moment *moment) {
    const struct gs_rule *preemption = NULL;
    for (uint32_t i = 0; i < gs.plan.input.count && i < GS_MAX_RULES; i++) {
        const struct gs_rule *rule = &gs.plan.input.rules[i];
        bool preempts = rule->kind <= GS_RULE_STALL && moment->event != GS_EV_ALLOC;
        if ((!preempts && rule->kind != GS_RULE_COLLECT) || !names_place(rule, moment) ||
            (rule->thread && rule->thread != gs_thread_tag(moment->self->id)) ||
            (visit_of(rule) && ++visits[i] != visit_of(rule)))
            continue;
        if (preempts)
            preemption = rule;
        else
            due_generation = rule->argument == GS_FULL_COLLECTION ? 2 : rule->argument % 2;
    }
    return preemption;
}

static uint64_t length_of(const struct gs_rule *rule) {
    static const uint64_t stalls[] = {2 * GS_MILLISECOND, 5 * GS_MICROSECOND, 200 * GS_MICROSECOND,
                                      20 * GS_MILLISECOND, GS_FOREVER};
    return detail_of(rule) ? detail_of(rule)->place : stalls[rule->argument % GS_LENGTH(stalls)];
}

static struct gs_choice choose(const struct gs_moment *moment) {
    const struct gs_rule *rule = apply_rules(moment);
    if (!rule || preemptions++ >= MOST_PREEMPTIONS)
        return (struct gs_choice){moment->standard, 0};
    struct gs_thread *named =
        rule->kind == GS_RULE_SWITCH && detail_of(rule) ? gs_thread_by_id(detail_of(rule)->place) : NULL;
    if (named && ((named->state == GS_RUNNABLE && gs_can_run(named)) || gs_can_resume(moment, named)))
        return (struct gs_choice){named, 0};
    return (struct gs_choice){gs_nth_thread(moment, rule->argument),
                              rule->kind == GS_RULE_STALL ? length_of(rule) : 0};
}

static uint64_t delay(const struct gs_moment *moment) {
    const struct gs_rule *rule = apply_rules(moment);
    return rule && preemptions++ < MOST_PREEMPTIONS ? length_of(rule) : 0;
}

static int collect(const struct gs_moment *moment, int young, int dying_generation) {
    (void)young, (void)dying_generation;
    apply_rules(moment);
    int generation = due_generation;
    due_generation = GS_NO_COLLECTION;
    if (generation == GS_NO_COLLECTION || collections++ >= MOST_COLLECTIONS)
        return GS_NO_COLLECTION;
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
    .begin = begin, .override = override, .may_collect = may_collect, .collect = collect, .delay = delay};
const struct gs_strategy gs_strategy_FUZZ = {.rules = &rules, .begin = begin, .choose = choose};

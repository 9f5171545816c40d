/* Mutates an input rule by rule. A new rule names a place that some run has passed.
 *
 * A rule for a place behind a rare event is of use only beside the rules that bring that event about, and
 * libFuzzer's choice from a large corpus would seldom pair them. So each place keeps the simplest inputs that
 * have reached it, and most mutations add a rule to one of those, at a likely place that has had few tries.
 * For a harness, others change the data and keep the rules. */
#include "client.h"
#include "protocol/schedule.h"

#include <string.h>

#define MOST_PLACES 32768 /* places past this are not remembered */
#define INDEX_SLOTS (2 * MOST_PLACES)
#define CANDIDATES 2048 /* places in a row that least_tried_place() compares */
/* A place keeps the last so many of its simplest inputs, since one may reach it in a state from which no
 * failure follows. */
#define WITNESSES 4
#define ARGUMENTS 32 /* the values that the five bits of a rule's argument hold */
/* One in so many mutations takes each of these less usual forms. Lower odds try more kinds of schedule, and
 * take runs away from the usual form: a rule for one visit of one thread to one known place. */
#define COLLECT_AT_POINT_ODDS 16
#define ANY_THREAD_ODDS 4
#define EVERY_VISIT_ODDS 4
#define WHOLE_RUN_RULE_ODDS 16
#define SHARE_OF_PLACES_ODDS 8
#define RAW_BYTES_ODDS 8
#define UNAIMED_ODDS 4
#define RULES_WITHOUT_THREADS_ODDS \
    8 /* While a harness has shown no thread, most mutations are of its data. */
#define ANOTHER_RULE_ODDS 4
#define CROSS_OVER_ODDS 4
#define VISIT_REACH 3 /* an adjusted visit lies below the old one plus this */

static struct known_place {
    struct gs_sighting sighting; /* with the most visits of any run */
    struct witness *witnesses[WITNESSES];
    uint64_t witness_count; /* of all that were as simple */
    uint64_t witness_cost;  /* its rules, and the events that they forced */
    uint64_t runs, tries;   /* that have passed it, and that were aimed at it */
} places[MOST_PLACES];
static uint32_t place_count;
static uint32_t place_index[INDEX_SLOTS]; /* from 1; 0 for a free slot */
static bool wants_operations, blind, has_threads;
static struct gs_input seed_in_hand; /* from the ordinary search */
static uint64_t random_state;

uint64_t below(uint64_t limit) {
    return (random_state = gs_mix(random_state, 0)) % limit;
}

bool one_in(uint64_t n) {
    return below(n) == 0;
}

static uint64_t key_of(const struct gs_sighting *sighting) {
    return (uint64_t)sighting->place << 16 | sighting->thread << 8 | sighting->allocates;
}

static void learn_place(const struct gs_fuzz_request *unit, uint64_t cost,
                        const struct gs_sighting *sighting) {
    size_t slot = gs_mix(key_of(sighting), 0) % INDEX_SLOTS;
    while (place_index[slot] && key_of(&places[place_index[slot] - 1].sighting) != key_of(sighting))
        slot = (slot + 1) % INDEX_SLOTS;
    if (!place_index[slot] && place_count == MOST_PLACES)
        return;
    if (!place_index[slot])
        place_index[slot] = ++place_count;
    struct known_place *known = &places[place_index[slot] - 1];
    if (!known->runs || cost < known->witness_cost) {
        known->witness_cost = cost;
        known->witness_count = known->tries = known->runs = 0;
    }
    if (cost == known->witness_cost)
        keep_witness(&known->witnesses[known->witness_count++ % WITNESSES], unit);
    if (sighting->visits >= known->sighting.visits)
        known->sighting = *sighting;
    known->runs++;
    has_threads |= !sighting->allocates;
}

void learn_places(const struct gs_fuzz_request *unit, const struct gs_feedback *feedback) {
    if (feedback->seed.count)
        seed_in_hand = feedback->seed;
    blind |= feedback->blind;
    wants_operations |= feedback->wants_operations;
    for (size_t i = 0; i < GS_SIGHTINGS; i++)
        if (feedback->sightings[i].place && feedback->sightings[i].visits)
            learn_place(unit, (uint64_t)unit->input.count + feedback->forced, &feedback->sightings[i]);
}

static struct gs_rule rule_at(const struct gs_sighting *sighting) {
    return (struct gs_rule){.kind = sighting->allocates || one_in(COLLECT_AT_POINT_ODDS) ? GS_RULE_COLLECT
                                    : one_in(2)                                          ? GS_RULE_SWITCH
                                                                                         : GS_RULE_STALL,
                            .argument = below(ARGUMENTS),
                            .thread = one_in(ANY_THREAD_ODDS) ? 0 : sighting->thread,
                            .visit = one_in(EVERY_VISIT_ODDS) ? 0 : 1 + below(sighting->visits),
                            .place = sighting->place};
}

static struct gs_rule new_rule(void) {
    if (wants_operations && one_in(2))
        return (struct gs_rule){GS_RULE_OPERATION, 0, below(256), below(1 << 16), below(1ull << 32)};
    if (one_in(WHOLE_RUN_RULE_ODDS))
        return (struct gs_rule){.kind = one_in(2) ? GS_RULE_FINALIZE : GS_RULE_WITHHOLD};
    if (!place_count || one_in(SHARE_OF_PLACES_ODDS))
        return (struct gs_rule){
            .kind = below(GS_RULE_COLLECT + 1), .argument = below(ARGUMENTS), .place = below(GS_PLACE_BIT)};
    return rule_at(&places[below(place_count)].sighting);
}

/* A likely place, one that few runs pass, or one that is simple to reach gets more tries before it counts as
 * explored. */
static double exploration_of(const struct known_place *known) {
    double tries = (double)(known->tries + 1) / (known->sighting.weight + 1);
    return tries * tries * (double)known->runs * (double)(known->witness_cost + 1);
}

static struct known_place *least_tried_place(void) {
    size_t start = below(place_count);
    struct known_place *least = &places[start];
    for (size_t i = 1; i < CANDIDATES && i < place_count; i++) {
        struct known_place *candidate = &places[(start + i) % place_count];
        least = exploration_of(candidate) < exploration_of(least) ? candidate : least;
    }
    return least;
}

/* A rule and its detail stay together. */
static void insert_rule(struct gs_input *input, struct gs_rule rule) {
    input->count -= input->count == GS_MAX_RULES;
    size_t at = below(input->count + 1);
    at += at < input->count && gs_is_detail(&input->rules[at]);
    memmove(&input->rules[at + 1], &input->rules[at], (input->count++ - at) * sizeof rule);
    input->rules[at] = rule;
}

static void remove_rule(struct gs_input *input, struct gs_rule *rule) {
    do
        memmove(rule, rule + 1, (&input->rules[--input->count] - rule) * sizeof *rule);
    while (rule < input->rules + input->count && gs_is_detail(rule));
}

static void adjust_rule(struct gs_rule *rule) {
    if (rule->kind == GS_RULE_OPERATION || one_in(RAW_BYTES_ODDS))
        LLVMFuzzerMutate((uint8_t *)rule, sizeof *rule, sizeof *rule);
    else if (one_in(2))
        rule->argument = below(ARGUMENTS);
    else
        rule->visit = below(rule->visit + VISIT_REACH);
}

static void mutate_rules(struct gs_fuzz_request *unit, bool is_full) {
    struct gs_input *input = &unit->input;
    struct gs_rule *rule = &input->rules[below(input->count + !input->count)];
    if (!is_full && !blind && place_count && !one_in(wants_operations ? 2 : UNAIMED_ODDS)) {
        struct known_place *known = least_tried_place();
        known->tries++;
        read_witness(
            known->witnesses[below(known->witness_count < WITNESSES ? known->witness_count : WITNESSES)],
            unit);
        insert_rule(input, rule_at(&known->sighting));
    } else if (!input->count || (!is_full && one_in(2))) {
        do
            insert_rule(input, new_rule());
        while (one_in(ANOTHER_RULE_ODDS));
    } else if (input->count > 1 && one_in(2)) {
        remove_rule(input, rule);
    } else if (one_in(2)) {
        adjust_rule(rule);
    } else {
        *rule = new_rule();
    }
}

/* Data that needs no rules is worth more, since plain Atheris can use it. */
static void mutate_data(struct gs_fuzz_request *unit, size_t most) {
    if (one_in(2) && aim_at_comparison(unit, most))
        return;
    unit->input.count = one_in(2) ? 0 : unit->input.count;
    unit->data.size =
        LLVMFuzzerMutate(unit->data.bytes, unit->data.size < most ? unit->data.size : most, most);
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t most, unsigned seed) {
    static struct gs_fuzz_request unit;
    read_unit(&unit, bytes, size);
    random_state = seed;
    if (seed_in_hand.count) {
        unit.input = seed_in_hand;
        seed_in_hand.count = 0;
    } else if (takes_data && !one_in(has_threads ? 2 : RULES_WITHOUT_THREADS_ODDS)) {
        mutate_data(&unit, room_for_data(most));
    } else {
        /* If libFuzzer allows no more bytes than the input has, as under -minimize_crash, no rule can be
         * added. */
        mutate_rules(&unit, size + sizeof(struct gs_rule) > most);
    }
    return write_unit(&unit, bytes, most);
}

/* libFuzzer would cross over in every other mutation, which is too often. When this function returns nothing,
 * libFuzzer mutates instead. */
size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
                                 size_t second_size, uint8_t *data, size_t most, unsigned seed) {
    static struct gs_fuzz_request unit, donor;
    read_unit(&unit, first, first_size);
    read_unit(&donor, second, second_size);
    random_state = seed;
    if (!donor.input.count || !one_in(CROSS_OVER_ODDS))
        return 0;
    for (uint32_t i = 0, certain = below(donor.input.count); i < donor.input.count; i++)
        if ((i == certain || one_in(2)) && !gs_is_detail(&donor.input.rules[i]))
            insert_rule(&unit.input, donor.input.rules[i]);
    return write_unit(&unit, data, most);
}

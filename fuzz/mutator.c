/* Mutates an input rule by rule. A new rule names a place that some run has passed.
 *
 * A rule for a place behind a rare event is of use only beside the rules that bring that event about, and
 * libFuzzer's choice from a large corpus would seldom pair them. So each place keeps the simplest input that
 * has reached it, and half of all mutations add a rule to that input, at a place that has had few tries. */
#include "client.h"
#include "protocol/schedule.h"

#include <string.h>

#define MOST_PLACES 32768 /* places past this are not remembered */
#define INDEX_SLOTS (2 * MOST_PLACES)
#define CANDIDATES 64 /* random places that least_tried_place() compares, in place of a full scan */
#define ARGUMENTS 32  /* the values that the five bits of a rule's argument hold */
/* One in so many mutations takes each of these less usual forms. Lower odds try more kinds of schedule, and
 * take runs away from the usual form: a rule for one visit of one thread to one known place. */
#define COLLECT_AT_POINT_ODDS 16
#define ANY_THREAD_ODDS 4
#define EVERY_VISIT_ODDS 4
#define WHOLE_RUN_RULE_ODDS 16
#define SHARE_OF_PLACES_ODDS 8
#define RAW_BYTES_ODDS 8
#define ANOTHER_RULE_ODDS 4
#define CROSS_OVER_ODDS 4
#define VISIT_REACH 3 /* an adjusted visit lies below the old one plus this */

static struct known_place {
    struct gs_sighting sighting; /* with the most visits of any run */
    struct gs_input witness;
    uint64_t witness_cost; /* its rules, and the events that they forced */
    uint64_t runs, tries;  /* that have passed it, and that were aimed at it */
} places[MOST_PLACES];
static uint32_t place_count;
static uint32_t place_index[INDEX_SLOTS]; /* from 1; 0 for a free slot */
static bool wants_operations, blind;
static uint64_t random_state;

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

static uint64_t below(uint64_t limit) {
    return (random_state = gs_mix(random_state, 0)) % limit;
}

static bool one_in(uint64_t n) {
    return below(n) == 0;
}

struct gs_input input_from(const uint8_t *data, size_t size) {
    struct gs_input input = {0};
    size_t whole = size / sizeof *input.rules;
    input.count = whole < GS_MAX_RULES ? whole : GS_MAX_RULES;
    if (input.count)
        memcpy(input.rules, data, input.count * sizeof *input.rules);
    return input;
}

static size_t write_input(const struct gs_input *input, uint8_t *data, size_t most) {
    size_t room = most / sizeof *input->rules;
    size_t size = (input->count < room ? input->count : room) * sizeof *input->rules;
    memcpy(data, input->rules, size);
    return size;
}

static uint64_t key_of(const struct gs_sighting *sighting) {
    return (uint64_t)sighting->place << 16 | sighting->thread << 8 | sighting->allocates;
}

static void learn_place(const struct gs_input *input, uint64_t cost, const struct gs_sighting *sighting) {
    size_t slot = gs_mix(key_of(sighting), 0) % INDEX_SLOTS;
    while (place_index[slot] && key_of(&places[place_index[slot] - 1].sighting) != key_of(sighting))
        slot = (slot + 1) % INDEX_SLOTS;
    if (!place_index[slot] && place_count == MOST_PLACES)
        return;
    if (!place_index[slot])
        place_index[slot] = ++place_count;
    struct known_place *known = &places[place_index[slot] - 1];
    /* The newer of two equally simple inputs wins, since the older may reach the place in a state from which
     * no failure follows. */
    if (!known->runs || cost <= known->witness_cost) {
        known->witness = *input;
        known->witness_cost = cost;
    }
    if (sighting->visits >= known->sighting.visits)
        known->sighting = *sighting;
    known->runs++;
}

void learn_places(const struct gs_input *input, const struct gs_feedback *feedback) {
    blind |= feedback->blind;
    wants_operations |= feedback->wants_operations;
    for (size_t i = 0; i < GS_SIGHTINGS; i++)
        if (feedback->sightings[i].place && feedback->sightings[i].visits)
            learn_place(input, (uint64_t)input->count + feedback->forced, &feedback->sightings[i]);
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

/* A place that few runs pass gets more tries before it counts as explored. */
static double exploration_of(const struct known_place *known) {
    return (double)(known->tries + 1) * (double)(known->tries + 1) * (double)known->runs;
}

static struct known_place *least_tried_place(void) {
    struct known_place *least = &places[below(place_count)];
    for (int i = 0; i < CANDIDATES; i++) {
        struct known_place *candidate = &places[below(place_count)];
        least = exploration_of(candidate) < exploration_of(least) ? candidate : least;
    }
    return least;
}

static void insert_rule(struct gs_input *input, struct gs_rule rule) {
    input->count -= input->count == GS_MAX_RULES;
    size_t at = below(input->count + 1);
    memmove(&input->rules[at + 1], &input->rules[at], (input->count++ - at) * sizeof rule);
    input->rules[at] = rule;
}

static void remove_rule(struct gs_input *input, struct gs_rule *rule) {
    memmove(rule, rule + 1, (&input->rules[--input->count] - rule) * sizeof *rule);
}

static void adjust_rule(struct gs_rule *rule) {
    if (rule->kind == GS_RULE_OPERATION || one_in(RAW_BYTES_ODDS))
        LLVMFuzzerMutate((uint8_t *)rule, sizeof *rule, sizeof *rule);
    else if (one_in(2))
        rule->argument = below(ARGUMENTS);
    else
        rule->visit = below(rule->visit + VISIT_REACH);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    struct gs_input input = input_from(data, size);
    random_state = seed;
    struct gs_rule *rule = &input.rules[below(input.count + !input.count)];
    /* If libFuzzer allows no more bytes than the input has, as under -minimize_crash, no rule can be
     * added. */
    bool full = (input.count + 1) * sizeof *rule > most;
    if (!full && !blind && place_count && one_in(2)) {
        struct known_place *known = least_tried_place();
        known->tries++;
        input = known->witness;
        insert_rule(&input, rule_at(&known->sighting));
    } else if (!input.count || (!full && one_in(2))) {
        do
            insert_rule(&input, new_rule());
        while (one_in(ANOTHER_RULE_ODDS));
    } else if (input.count > 1 && one_in(2)) {
        remove_rule(&input, rule);
    } else if (one_in(2)) {
        adjust_rule(rule);
    } else {
        *rule = new_rule();
    }
    return write_input(&input, data, most);
}

/* libFuzzer would cross over in every other mutation, which is too often. When this function returns nothing,
 * libFuzzer mutates instead. */
size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
                                 size_t second_size, uint8_t *data, size_t most, unsigned seed) {
    struct gs_input input = input_from(first, first_size), donor = input_from(second, second_size);
    random_state = seed;
    if (!donor.count || !one_in(CROSS_OVER_ODDS))
        return 0;
    for (uint32_t i = 0, certain = below(donor.count); i < donor.count; i++)
        if (i == certain || one_in(2))
            insert_rule(&input, donor.rules[i]);
    return write_input(&input, data, most);
}

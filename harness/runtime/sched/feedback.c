/* Fills in struct gs_feedback: what the run has covered, where rules could act, and which rules would repeat
 * its schedule. */
#include "runtime/sched/strategies/strategy.h"

#define MOST_PROBES 8 /* slots to try in the table of sightings, before a sighting is dropped */

static const uint8_t weights[GS_PLACE_CLASSES] = {
    [GS_PLACE_OWN] = 64,          [GS_PLACE_LIBRARY] = 16,      [GS_PLACE_PLUMBING] = 2,
    [GS_PLACE_NATIVE] = 16,       [GS_PLACE_GATED] = 4,         [GS_PLACE_OWN_ALLOC] = 8,
    [GS_PLACE_LIBRARY_ALLOC] = 4, [GS_PLACE_PLUMBING_ALLOC] = 1};

static uint32_t last_thread, last_place;
static uint16_t last_visit;                     /* of the last sighting; 0 if it could not be counted */
static uint32_t last_visitors[GS_MOST_WATCHED]; /* by side */

static uint8_t *counter_of(enum gs_feature feature, uint32_t where) {
    return &gs.channel->feedback.counters[gs_mix(feature, where) % GS_COUNTERS];
}

void gs_feed_count(enum gs_feature feature, uint32_t where) {
    uint8_t *counter = counter_of(feature, where);
    *counter += *counter < UINT8_MAX;
}

static uint16_t add_sighting(const struct gs_moment *moment, uint32_t place) {
    struct gs_sighting key = {place, 0, gs_thread_tag(moment->self->id), moment->event == GS_EV_ALLOC, 0};
    uint64_t hash = gs_mix(place, key.thread);
    for (unsigned probe = 0; probe < MOST_PROBES; probe++) {
        struct gs_sighting *slot = &gs.channel->feedback.sightings[(hash + probe) % GS_SIGHTINGS];
        if (!slot->place) {
            *slot = key;
            slot->weight = weights[place == GS_PLACE_DYING ? GS_PLACE_OWN : gs_class_of(moment)];
        }
        if (slot->place == place && slot->thread == key.thread && slot->allocates == key.allocates)
            return slot->visits < UINT16_MAX ? ++slot->visits : 0;
    }
    return 0;
}

void gs_feed_sighting(const struct gs_moment *moment) {
    if (moment->event == GS_EV_ALLOC)
        gs_feed_count(GS_REACHED, moment->place);
    if (moment->hint == GS_HINT_DYING)
        add_sighting(moment, GS_PLACE_DYING);
    last_visit = add_sighting(moment, moment->place);
}

/* A thread that leaves a conflict's spot makes its access next. */
static void note_orders(const struct gs_thread *self) {
    const struct gs_watched_spots *watched = &gs.channel->watched;
    uint32_t count = watched->count < GS_MOST_WATCHED ? watched->count : GS_MOST_WATCHED, low = 0;
    for (uint32_t high = count; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (watched->items[middle].spot < self->spot_left)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < count && watched->items[low].spot == self->spot_left; low++) {
        uint32_t side = watched->items[low].side % GS_MOST_WATCHED, other = last_visitors[side ^ 1];
        if (other && other != self->id)
            *counter_of(GS_ORDERED, side) = gs.channel->feedback.came_second[side] = true;
        last_visitors[side] = self->id;
    }
}

void gs_feed_point(const struct gs_moment *moment) {
    gs_feed_count(GS_REACHED, moment->place);
    if (moment->hint == GS_HINT_DYING)
        gs_feed_count(GS_REACHED, GS_PLACE_DYING);
    if (last_thread && last_thread != moment->self->id)
        *counter_of(GS_HANDED_OFF, last_place) = 1;
    last_thread = moment->self->id;
    /* A thread blocks in the call that it made at its last point. */
    if (moment->event == GS_EV_BLOCK)
        return;
    last_place = moment->place;
    note_orders(moment->self);
    moment->self->spot_left = moment->spot;
}

static void add_rule(struct gs_rule rule) {
    struct gs_input *seed = &gs.channel->feedback.seed;
    if (seed->count < GS_MAX_RULES)
        seed->rules[seed->count] = rule;
    seed->count++;
}

void gs_feed_override(const struct gs_moment *moment, enum gs_action action, uint64_t argument) {
    struct gs_rule rule = {GS_RULE_COLLECT, 0, gs_thread_tag(moment->self->id), last_visit, moment->place};
    if (action == GS_STOP || !last_visit)
        gs.channel->feedback.seed.count += GS_MAX_RULES + 1;
    if (action == GS_COLLECT) {
        *counter_of(GS_COLLECTED, moment->place) = 1;
        rule.argument = argument == 2 ? GS_FULL_COLLECTION : argument;
        add_rule(rule);
        return;
    }
    rule.kind = action == GS_SWITCH ? GS_RULE_SWITCH : GS_RULE_STALL;
    add_rule(rule);
    add_rule((struct gs_rule){GS_RULE_DETAIL, GS_DETAIL_ARGUMENT, GS_DETAIL_THREAD, 0,
                              argument < UINT32_MAX ? argument : UINT32_MAX});
}

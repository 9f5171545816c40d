/* The profile of places, and targets drawn from it. */
#include "runtime/sched/strategies/strategy.h"

static enum gs_place_class class_of(const struct gs_moment *moment) {
    enum gs_event event = moment->event;
    if (event == GS_EV_ALLOC)
        return GS_PLACE_ALLOC;
    if (event != GS_EV_TICK && event != GS_EV_GIL_RELEASE && event != GS_EV_GIL_TAKE)
        return gs_sched.gate_holder == moment->self ? GS_PLACE_GATED : GS_PLACE_NATIVE;
    if (gs_sched.in_own_code && gs_sched.in_own_code(moment->self))
        return GS_PLACE_OWN;
    return event == GS_EV_TICK ? GS_PLACE_TICK : GS_PLACE_GIL;
}

/* The place's slot, or the free one where it belongs. The table is never more than half full. */
static struct gs_place *slot_of(uint32_t place) {
    struct gs_place *slots = gs.channel->profile.slots;
    size_t index = (place >> 8) % GS_PROFILE_SLOTS;
    while (slots[index].place && slots[index].place != place)
        index = (index + 1) % GS_PROFILE_SLOTS;
    return &slots[index];
}

void gs_profile_count(const struct gs_moment *moment) {
    struct gs_profile *profile = &gs.channel->profile;

    struct gs_place *slot = slot_of(moment->place);
    profile->points += moment->event != GS_EV_ALLOC;
    if (!slot->place) {
        enum gs_place_class class = class_of(moment);
        if (profile->count[class] == GS_PROFILE_CLASS_MAX)
            return;
        slot->place = moment->place;
        profile->order[class][profile->count[class]++] = slot - profile->slots;
    }
    slot->visits++;
}

uint64_t gs_profile_points(void) {
    return gs.channel->profile.points;
}

static enum gs_place_class draw_class(void) {
    static const unsigned weights[] = {[GS_PLACE_OWN] = 7,
                                       [GS_PLACE_TICK] = 3,
                                       [GS_PLACE_GIL] = 2,
                                       [GS_PLACE_NATIVE] = 3,
                                       [GS_PLACE_GATED] = 1};
    enum gs_place_class chosen = GS_PLACE_NATIVE;
    unsigned total = 0;
    for (size_t class = 0; class < GS_LENGTH(weights); class ++)
        if (gs.channel->profile.count[class] && gs_below(total += weights[class]) < weights[class])
            chosen = class;
    return chosen;
}

/* The ends of a loop matter more than its middle: there things are set up and torn down. */
static uint32_t draw_visit(uint32_t visits) {
    switch (gs_below(8)) {
    case 0:
    case 1:
        return 1;
    case 2:
        return visits;
    case 3:
    case 4:
        return 0;
    default:
        return 1 + gs_below(visits + 1);
    }
}

void gs_targets_draw(struct gs_targets *targets, size_t count, bool allocations) {
    const struct gs_profile *profile = &gs.channel->profile;
    *targets = (struct gs_targets){.salt = gs_below(UINT64_MAX)};
    targets->novel_odds = gs_one_in(2) ? 2 * gs_log_uniform(128) : 0;
    while (count-- && targets->count < GS_MAX_TARGETS) {
        enum gs_place_class class = allocations ? GS_PLACE_ALLOC : draw_class();
        if (!profile->count[class])
            return;
        const struct gs_place *slot = &profile->slots[profile->order[class][gs_below(profile->count[class])]];
        targets->items[targets->count++] = (struct gs_target){slot->place, draw_visit(slot->visits), 0};
    }
}

bool gs_targets_hit(struct gs_targets *targets, const struct gs_moment *moment) {
    if (moment->event == GS_EV_BLOCK)
        return false;
    bool hit = false;
    for (struct gs_target *target = targets->items; target < targets->items + targets->count; target++)
        if (target->place == moment->place && (++target->seen == target->visit || !target->visit))
            hit = true;
    /* The default schedule never takes a contended or failing path, so the profile lacks those. */
    return hit || (targets->novel_odds && gs_mix(targets->salt, moment->place) % targets->novel_odds == 0 &&
                   !slot_of(moment->place)->place);
}

/* The profile of spots, and targets drawn from it. */
#include "runtime/sched/strategies/strategy.h"

#define SEEN_SPOTS 1024
#define FEW_SPOTS 8    /* a class with so few has half its weight, since they are soon all tried */
#define MOST_HITS 4096 /* of a target, and of all novel spots: a switch costs as much as fifty steps */

static const unsigned weights[GS_PLACE_CLASSES] = {
    [GS_PLACE_OWN] = 1000,           [GS_PLACE_LIBRARY] = 700,        [GS_PLACE_PLUMBING] = 150,
    [GS_PLACE_NATIVE] = 500,         [GS_PLACE_GATED] = 150,          [GS_PLACE_OWN_ALLOC] = 1000,
    [GS_PLACE_LIBRARY_ALLOC] = 1000, [GS_PLACE_PLUMBING_ALLOC] = 300,
};

static enum gs_place_class class_of(const struct gs_moment *moment) {
    enum gs_place_class class = gs_sched.classify ? gs_sched.classify(moment) : GS_PLACE_NATIVE;
    if (moment->event == GS_EV_ALLOC)
        return GS_PLACE_OWN_ALLOC + class;
    return class == GS_PLACE_NATIVE && gs_sched.gate_holder == moment->self ? GS_PLACE_GATED : class;
}

/* The spot's slot, or the free one where it belongs. The table is never more than three quarters full. */
static struct gs_spot *slot_of(uint32_t spot) {
    struct gs_spot *slots = gs.channel->profile.slots;
    size_t index = (spot >> 8) % GS_PROFILE_SLOTS;
    while (slots[index].spot && slots[index].spot != spot)
        index = (index + 1) % GS_PROFILE_SLOTS;
    return &slots[index];
}

void gs_profile_count(const struct gs_moment *moment) {
    struct gs_profile *profile = &gs.channel->profile;
    struct gs_spot *slot = slot_of(moment->spot);
    profile->points += moment->event != GS_EV_ALLOC;
    if (!slot->spot) {
        enum gs_place_class class = class_of(moment);
        if (profile->count[class] == GS_PROFILE_CLASS_MAX)
            return;
        *slot = (struct gs_spot){.spot = moment->spot, .first_thread = moment->self->id};
        profile->order[class][profile->count[class]++] = slot - profile->slots;
    }
    slot->visits++;
    slot->last_thread = moment->self->id;
}

uint64_t gs_profile_points(void) {
    return gs.channel->profile.points;
}

static uint64_t width_of_class(size_t class, bool allocations) {
    uint64_t count = gs.channel->profile.count[class],
             weight = allocations == (class >= GS_PLACE_OWN_ALLOC) ? weights[class] : 0;
    return (weight << 24) / (count + FEW_SPOTS) * count;
}

/* All spots lie side by side, each as wide as it is promising. `fraction` is of 2^64. */
static const struct gs_spot *spot_at(uint64_t fraction, bool allocations) {
    const struct gs_profile *profile = &gs.channel->profile;
    uint64_t total = 0;
    for (size_t class = 0; class < GS_PLACE_CLASSES; class ++)
        total += width_of_class(class, allocations);
    uint64_t position = (uint64_t)((unsigned __int128)fraction * total >> 64);
    for (size_t class = 0; class < GS_PLACE_CLASSES; class ++) {
        uint64_t width = width_of_class(class, allocations);
        if (position < width)
            return &profile->slots[profile->order[class][position * profile->count[class] / width]];
        position -= width;
    }
    return NULL;
}

/* The ends of a loop matter more than its middle: there things are set up and torn down. */
static struct gs_target target_at(const struct gs_spot *slot) {
    struct gs_target target = {.spot = slot->spot,
                               .thread = gs_one_in(2) ? slot->first_thread : slot->last_thread};
    uint64_t number_drawn = gs_below(8);
    target.next = number_drawn < 2 ? 1 : number_drawn == 2 ? slot->visits : 1 + gs_below(slot->visits);
    if (number_drawn > 4) {
        target.period = 1 + slot->visits / MOST_HITS;
        target.next = 1 + gs_below(target.period);
    }
    return target;
}

void gs_targets_draw(struct gs_targets *targets, size_t count, bool allocations) {
    *targets = (struct gs_targets){.salt = gs_below(UINT64_MAX), .novel_left = MOST_HITS};
    if (allocations ? gs_one_in(2) : gs_one_in(4))
        targets->novel_share = UINT32_MAX / (2 * gs_log_uniform(128));
    else if (!allocations && !gs_one_in(4))
        targets->novel_rank = gs_log_uniform(7);
    while (targets->count < count && targets->count < GS_MAX_TARGETS) {
        bool swept = !targets->count && !allocations && gs.plan.sweep;
        const struct gs_spot *slot = spot_at(swept ? gs.plan.sweep : gs_below(UINT64_MAX), allocations);
        if (!slot)
            return;
        targets->items[targets->count++] = target_at(slot);
    }
}

/* Code of the program's own that runs only under contention is the likeliest of all to be wrong. */
static void watch_for_novel_spot(struct gs_targets *targets, const struct gs_moment *moment) {
    static uint32_t seen[SEEN_SPOTS];
    uint32_t *last = &seen[(moment->spot >> 8) % SEEN_SPOTS];
    if (*last == moment->spot)
        return;
    *last = moment->spot;
    if (slot_of(moment->spot)->spot || class_of(moment) != GS_PLACE_OWN || --targets->novel_rank)
        return;
    targets->count -= targets->count == GS_MAX_TARGETS;
    targets->items[targets->count++] = (struct gs_target){.spot = moment->spot, .next = 1};
}

bool gs_targets_hit(struct gs_targets *targets, const struct gs_moment *moment) {
    if (moment->event == GS_EV_BLOCK)
        return false;
    if (targets->novel_rank)
        watch_for_novel_spot(targets, moment);
    bool hit = false;
    for (struct gs_target *target = targets->items; target < targets->items + targets->count; target++)
        if (target->spot == moment->spot && ++target->seen == target->next) {
            target->next += target->period;
            hit = true;
        }
    /* The default schedule never takes a contended or failing path, so the profile lacks those. */
    if (hit || gs_lot_of(targets->salt, moment->spot) >= targets->novel_share || slot_of(moment->spot)->spot)
        return hit;
    targets->novel_share *= --targets->novel_left > 0;
    return true;
}

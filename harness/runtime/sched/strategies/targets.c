/* The profile of spots, and targets drawn from it. */
#include "runtime/sched/strategies/strategy.h"

#define LATEST_POINTS 64 /* size of a cache of each thread's latest point */
#define SEEN_SPOTS 1024  /* size of a cache of recent spots, which saves look-ups in the profile */
/* A class with this many spots gets half of its weight, since few spots are soon all tried. */
#define FEW_SPOTS 8
/* The most hits of one target, and of all novel spots together. A switch costs as much as fifty steps. */
#define MOST_HITS 4096
/* How a run aims at novel spots. One run in ALLOCATION_SHARE_ODDS or POINT_SHARE_ODDS makes a random share of
 * them targets; NOVEL_SPOT_ODDS bounds how small that share is. Of the other runs, all but one in
 * NO_RANK_ODDS aim at one of the first LAST_NOVEL_RANK novel points. More novel targets reach more contended
 * paths, but disturb the run before it reaches the targets from the profile. */
#define ALLOCATION_SHARE_ODDS 2
#define POINT_SHARE_ODDS 4
#define NOVEL_SPOT_ODDS 128
#define NO_RANK_ODDS 4
#define LAST_NOVEL_RANK 7

/* How often a target hits at its first visit, its last, a random one, or all through the run. */
enum { FIRST_WEIGHT = 2, LAST_WEIGHT = 1, RANDOM_WEIGHT = 2, PERIODIC_WEIGHT = 3 };

/* How likely a target is to come from each class, relative to the others. */
static const unsigned weights[GS_PLACE_CLASSES] = {
    [GS_PLACE_OWN] = 1000,           [GS_PLACE_LIBRARY] = 700,        [GS_PLACE_PLUMBING] = 150,
    [GS_PLACE_NATIVE] = 500,         [GS_PLACE_GATED] = 150,          [GS_PLACE_OWN_ALLOC] = 1000,
    [GS_PLACE_LIBRARY_ALLOC] = 1000, [GS_PLACE_PLUMBING_ALLOC] = 300,
};

static uint64_t last_steps[GS_PROFILE_SLOTS]; /* at which run 1 has passed each spot */
static bool takes_gate[GS_PROFILE_SLOTS];

enum gs_place_class gs_class_of(const struct gs_moment *moment) {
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

/* The interpreter checks whether it is finalizing before the point of a take. So the thread's point before
 * that one counts too. */
static void note_take(const struct gs_moment *moment, uint16_t index) {
    static struct {
        uint32_t thread;
        uint16_t index;
    } latest[LATEST_POINTS];
    uint32_t thread = moment->self->id;
    takes_gate[index] = moment->event == GS_EV_GIL_TAKE;
    if (takes_gate[index] && latest[thread % LATEST_POINTS].thread == thread)
        takes_gate[latest[thread % LATEST_POINTS].index] = true;
    latest[thread % LATEST_POINTS].thread = thread;
    latest[thread % LATEST_POINTS].index = index;
}

void gs_profile_count(const struct gs_moment *moment) {
    struct gs_profile *profile = &gs.channel->profile;
    struct gs_spot *slot = slot_of(moment->spot);
    profile->points += moment->event != GS_EV_ALLOC;
    gs_look_for_checkpoints(moment);
    if (!slot->spot) {
        enum gs_place_class class = gs_class_of(moment);
        if (profile->count[class] == GS_PROFILE_CLASS_MAX)
            return;
        *slot = (struct gs_spot){.spot = moment->spot, .first_thread = moment->self->id};
        profile->order[class][profile->count[class]++] = slot - profile->slots;
    }
    slot->visits++;
    slot->last_thread = moment->self->id;
    if (moment->event == GS_EV_ALLOC)
        return;
    last_steps[slot - profile->slots] = gs_sched.steps;
    note_take(moment, slot - profile->slots);
    if (gs_sched.is_ending && gs.phase < GS_PHASE_FINALIZE && moment->rival &&
        moment->self == TAILQ_FIRST(&gs_threads))
        profile->last_chance = (struct gs_last_chance){moment->spot, slot->visits};
}

uint32_t gs_profile_visits(uint32_t spot) {
    return slot_of(spot)->visits;
}

void gs_profile_note_lingering(void) {
    struct gs_profile *profile = &gs.channel->profile;
    uint16_t *list = profile->lingering;
    profile->lingering_count = 0;
    for (size_t class = 0; class < GS_PLACE_OWN_ALLOC && gs_thread_count > 1; class ++)
        for (const uint16_t *slot = profile->order[class];
             slot < profile->order[class] + profile->count[class]; slot++) {
            const struct gs_thread *thread = gs_thread_by_id(profile->slots[*slot].last_thread);
            if (!thread || thread == gs_self)
                continue;
            size_t at = profile->lingering_count;
            profile->lingering_count += at < GS_MOST_LINGERING;
            for (; at && last_steps[list[at - 1]] < last_steps[*slot]; at--)
                if (at < GS_MOST_LINGERING)
                    list[at] = list[at - 1];
            if (at < GS_MOST_LINGERING)
                list[at] = *slot;
        }
    profile->late_taker_count = 0;
    for (size_t i = 0; i < profile->lingering_count && profile->late_taker_count < GS_MOST_LATE_TAKERS; i++)
        if (takes_gate[list[i]])
            profile->late_takers[profile->late_taker_count++] = list[i];
}

uint64_t gs_profile_points(void) {
    return gs.channel->profile.points;
}

static uint64_t width_of_class(size_t class, bool allocations) {
    uint64_t count = gs.channel->profile.count[class],
             weight = allocations == (class >= GS_PLACE_OWN_ALLOC) ? weights[class] : 0;
    return (weight << 24) / (count + FEW_SPOTS) * count;
}

/* Lays all spots out along a line, each as wide as its share of its class's weight, and returns the spot at
 * `fraction` / 2^64 of that line's length. */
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
    uint64_t draw = gs_below(FIRST_WEIGHT + LAST_WEIGHT + RANDOM_WEIGHT + PERIODIC_WEIGHT);
    target.next = draw < FIRST_WEIGHT                 ? 1
                  : draw < FIRST_WEIGHT + LAST_WEIGHT ? slot->visits
                                                      : 1 + gs_below(slot->visits);
    if (draw >= FIRST_WEIGHT + LAST_WEIGHT + RANDOM_WEIGHT) {
        target.period = 1 + slot->visits / MOST_HITS;
        target.next = 1 + gs_below(target.period);
    }
    return target;
}

struct gs_target gs_target_at(uint32_t spot) {
    return target_at(slot_of(spot)->spot ? slot_of(spot) : &(struct gs_spot){.spot = spot, .visits = 1});
}

bool gs_target_hit(struct gs_target *target, const struct gs_moment *moment) {
    if (target->spot != moment->spot || ++target->seen != target->next)
        return false;
    target->next += target->period;
    return true;
}

void gs_targets_draw(struct gs_targets *targets, size_t count, bool allocations) {
    *targets = (struct gs_targets){.salt = gs_below(UINT64_MAX), .novel_left = MOST_HITS};
    if (allocations ? gs_one_in(ALLOCATION_SHARE_ODDS) : gs_one_in(POINT_SHARE_ODDS))
        targets->novel_share = UINT32_MAX / (2 * gs_log_uniform(NOVEL_SPOT_ODDS));
    else if (!allocations && !gs_one_in(NO_RANK_ODDS))
        targets->novel_rank = gs_log_uniform(LAST_NOVEL_RANK);
    while (targets->count < count && targets->count < GS_MAX_TARGETS) {
        bool swept = !targets->count && !allocations && gs.plan.sweep;
        const struct gs_spot *slot = spot_at(swept ? gs.plan.sweep : gs_below(UINT64_MAX), allocations);
        if (!slot)
            return;
        targets->items[targets->count++] = target_at(slot);
    }
}

/* Makes a target of the novel spot that `novel_rank` asks for. The program's own code that runs only under
 * contention is the likeliest of all to be wrong. */
static void watch_for_novel_spot(struct gs_targets *targets, const struct gs_moment *moment) {
    static uint32_t seen[SEEN_SPOTS];
    uint32_t *last = &seen[(moment->spot >> 8) % SEEN_SPOTS];
    if (*last == moment->spot)
        return;
    *last = moment->spot;
    if (slot_of(moment->spot)->spot || gs_class_of(moment) != GS_PLACE_OWN || --targets->novel_rank)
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
        hit |= gs_target_hit(target, moment);
    /* The default schedule never takes a contended or failing path, so the profile lacks those. */
    if (hit || gs_lot_of(targets->salt, moment->spot) >= targets->novel_share || slot_of(moment->spot)->spot)
        return hit;
    targets->novel_share *= --targets->novel_left > 0;
    return true;
}

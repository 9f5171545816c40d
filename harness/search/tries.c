/* What a try is: which candidate, where its thread is stopped, and what ends the stop. The choices are mixed
 * at random, since each of them is the only way to some bug. */
#include "search/candidates.h"

#include "protocol/accesses.h"

#define MOST_STOPS 32
#define LINGER_MAGNITUDES 6 /* A stop ends up to 32 points after the change that it waits for. */
#define SHORT_STOP_PARTS 64 /* of the time that stalls may add to a run */
#define LONG_STOP_PARTS 8
#define JITTER_STEPS 1024
/* After so many tries in a library, the claims of its candidates are halved. */
#define LIBRARY_HEAD_START 8

/* Gives a number below `limit`, and moves on. */
static uint64_t draw(uint64_t *dice, uint64_t limit) {
    *dice = gs_mix(*dice, 0);
    return *dice % limit;
}

/* One library with hundreds of harmless conflicts must not keep another's few waiting. */
struct candidate *best_candidate(const struct pool *pool, uint64_t seed, double *priority) {
    struct candidate *best = NULL;
    double best_claim = *priority = 0;
    for (struct candidate *each = pool->candidates; each < pool->candidates + pool->count; each++) {
        double jitter = (double)(gs_mix(seed, each->instruction.offset) % JITTER_STEPS) / JITTER_STEPS;
        double own = each->weight / (each->tries + 1 + jitter);
        double claim = own / (LIBRARY_HEAD_START + pool->candidates[each->eldest].library_tries);
        *priority = own > *priority ? own : *priority;
        if (claim > best_claim) {
            best_claim = claim;
            best = each;
        }
    }
    return best;
}

static enum gs_stop_moment draw_moment(uint64_t *dice, uint8_t flags, const struct sighting *sighting) {
    if (flags & GS_BRANCHES)
        return GS_STOP_BEFORE;
    if (sighting->is_indirect)
        return GS_STOP_AFTER;
    if ((flags & GS_SPLITS) && draw(dice, 2))
        return GS_STOP_SPLIT;
    return draw(dice, 2) ? GS_STOP_AFTER : GS_STOP_BEFORE;
}

/* The run follows the profile as far as the sighting, so the thread is sure to get there. */
static void follow_profile(struct schedule *schedule, const struct schedule *profile,
                           const struct sighting *sighting) {
    for (size_t i = 0; i < sighting->overrides_made; i++)
        *APPEND(schedule->overrides, schedule->count) = profile->overrides[i];
    schedule->plan.hunt.thread = sighting->thread;
    schedule->plan.hunt.count = sighting->count;
}

struct schedule plan_try(const struct pool *pool, const struct candidate *candidate, uint64_t seed,
                         uint64_t max_stall) {
    uint64_t dice = seed;
    const struct sighting *sighting = &candidate->sightings[draw(&dice, candidate->sighting_count)];
    const struct schedule *profile = &pool->profiles[sighting->profile];
    struct schedule schedule = {.plan = profile->plan};
    struct gs_hunt *hunt = &schedule.plan.hunt;
    uint64_t length = max_stall / (draw(&dice, 4) ? SHORT_STOP_PARTS : LONG_STOP_PARTS);
    schedule.plan.instructions[0] = candidate->instruction;
    hunt->stop.when = draw_moment(&dice, candidate->flags, sighting);
    hunt->stop.hit = sighting->hit;
    hunt->stop.nanoseconds = length < GS_MAX_STOP_LENGTH ? length : GS_MAX_STOP_LENGTH;
    hunt->site = sighting->site;
    hunt->most_stops = draw(&dice, 4) ? MOST_STOPS : 1;

    /* A lost update lasts only if the other thread does not go on to repair it. */
    if (sighting->partner_hit && draw(&dice, hunt->stop.when == GS_STOP_SPLIT ? 1 : 3) == 0) {
        const struct gs_instruction *partner = &pool->partners[sighting->partner];
        hunt->partner = hunt->stop;
        hunt->partner.when = GS_STOP_AFTER;
        hunt->partner.hit = sighting->partner_hit;
        hunt->partner.instruction = !gs_is_same_instruction(partner, &candidate->instruction);
        schedule.plan.instructions[hunt->partner.instruction] = *partner;
    } else if (draw(&dice, 4)) {
        uint64_t most = 1u << draw(&dice, LINGER_MAGNITUDES);
        hunt->linger = 1 + draw(&dice, most);
    }

    if (sighting->overrides_made <= profile->count && draw(&dice, 2)) {
        follow_profile(&schedule, profile, sighting);
    } else {
        schedule.plan.withhold = false;
        hunt->skip = draw(&dice, 2) ? sighting->visit : 0;
    }
    return schedule;
}

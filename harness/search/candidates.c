/* Ranks the conflicts of a profile, and pools them with those of earlier profiles. */
#include "search/candidates.h"

#include "analysis/conflicts/conflicts.h"
#include "findings/frames.h"

#include <stdlib.h>
#include <string.h>

#define MOST_HITS 1000      /* Each hit before the wanted one costs a signal. */
#define LONGEST_PREFIX 4096 /* overrides of a profile's schedule that are kept */
#define SEEN_BEFORE                                                                         \
    32 /* Sightings of earlier profiles count as at most so many, which gives each a share. \
        */

struct intake {
    struct pool *pool;
    const struct gs_access_log *log;
    uint64_t seed, conflicts;
    bool has_python, has_gil;
    struct index { /* for each accessor; from 1, and 0 until it is looked up */
        uint32_t candidate, partner;
        enum { UNKNOWN_OWNER, INTERPRETER, EXTENSION } owner;
    } * indexes;
};

static struct index *index_of(const struct intake *intake, const struct gs_accessor *accessor) {
    return &intake->indexes[accessor - intake->log->accessors];
}

/* With a GIL the standard library's modules count too, since many builds have them inside the interpreter. */
static bool is_in_interpreter(const struct intake *intake, const struct gs_accessor *accessor) {
    struct index *index = index_of(intake, accessor);
    struct gs_instruction instruction;
    if (index->owner == UNKNOWN_OWNER)
        index->owner =
            name_instruction(intake->log, accessor, &instruction) &&
                    (is_interpreter_module(instruction.library.file) ||
                     (intake->has_gil && intake->log->libraries[accessor->library].is_standard_module))
                ? INTERPRETER
                : EXTENSION;
    return index->owner == INTERPRETER;
}

static bool is_in_extension(const struct intake *intake, const struct gs_accessor *accessor) {
    return accessor && accessor->library < GS_MAX_LIBRARIES && !is_in_interpreter(intake, accessor) &&
           !intake->log->libraries[accessor->library].is_standard_module;
}

/* An extension's code is the program's concern whoever calls it, as a pool's worker does for
 * pool.map(function). */
static double worth_of_place(const struct intake *intake, const struct conflict_side *side) {
    enum gs_place_class place_class = side->anchor.place_class;
    /* A library that starts threads of its own was written with those in mind, if not with the program's. */
    if (place_class == GS_PLACE_NATIVE)
        return intake->has_python ? 1.0 / 4 : 1;
    if (place_class == GS_PLACE_OWN)
        return 1;
    if (side->accessor && !is_in_interpreter(intake, side->accessor))
        return 1.0 / 2;
    return place_class == GS_PLACE_LIBRARY ? 1.0 / 4 : 1.0 / 8;
}

/* Each factor is for a kind of conflict that is usually meant, and so less often a bug. */
static double weight_of(const struct intake *intake, const struct conflict *conflict) {
    const struct conflict_side *earlier = &conflict->earlier, *later = &conflict->later;
    double weight = TOP_WEIGHT * worth_of_place(intake, earlier) * worth_of_place(intake, later);
    /* What is written and only read afterwards is mostly a new object that is being published. */
    if (later->kind == ACCESS_READ)
        weight /= 4;
    /* The interpreter has been tested for races far more than any extension. With a GIL, what it does
     * outside that is little more than to work its locks. */
    if (is_in_interpreter(intake, earlier->accessor) &&
        (!later->accessor || is_in_interpreter(intake, later->accessor)))
        weight /= intake->has_gil || intake->pool->is_for_extensions ? 256 : 4;
    if (earlier->is_atomic && later->is_atomic)
        weight /= 2;
    /* Another thread mostly writes there to wake this one, in a frame that a later call has made. */
    if (earlier->is_on_own_stack)
        weight /= 16;
    /* But nobody means to count without a lock where another thread writes. */
    if ((earlier->accessor->flags & GS_SPLITS) && !earlier->is_indirect && later->kind == ACCESS_WRITE)
        weight *= 4;
    return weight;
}

/* A pool that is full has no use for more of the least promising. */
static bool has_room_for(const struct pool *pool, double weight) {
    return pool->count < (weight >= TOP_WEIGHT / 16 ? MOST_CANDIDATES : MOST_CANDIDATES / 2);
}

static struct candidate *candidate_for(struct intake *intake, const struct gs_accessor *accessor,
                                       double weight) {
    struct pool *pool = intake->pool;
    uint32_t *known = &index_of(intake, accessor)->candidate;
    struct gs_instruction instruction;
    if (*known)
        return *known <= pool->count ? &pool->candidates[*known - 1] : NULL;
    *known = UINT32_MAX;
    if (!name_instruction(intake->log, accessor, &instruction))
        return NULL;
    size_t i = 0;
    while (i < pool->count && !gs_is_same_instruction(&pool->candidates[i].instruction, &instruction))
        i++;
    if (i == pool->count && !has_room_for(pool, weight))
        return NULL;
    if (i == pool->count) {
        struct candidate *added = APPEND(pool->candidates, pool->count);
        *added = (struct candidate){.instruction = instruction, .flags = accessor->flags};
        while (strcmp(pool->candidates[added->eldest].instruction.library.build_id,
                      instruction.library.build_id) != 0)
            added->eldest++;
    }
    *known = i + 1;
    return &pool->candidates[i];
}

static void add_partner(struct intake *intake, const struct conflict_side *later, struct sighting *sighting) {
    struct pool *pool = intake->pool;
    struct gs_instruction instruction;
    if (!later->accessor || (later->accessor->flags & GS_BRANCHES) || later->hit > MOST_HITS)
        return;
    uint32_t *known = &index_of(intake, later->accessor)->partner;
    if (!*known && pool->partner_count < MOST_CANDIDATES &&
        name_instruction(intake->log, later->accessor, &instruction)) {
        size_t i = 0;
        while (i < pool->partner_count && !gs_is_same_instruction(&pool->partners[i], &instruction))
            i++;
        if (i == pool->partner_count)
            *APPEND(pool->partners, pool->partner_count) = instruction;
        *known = i + 1;
    }
    if (*known) {
        sighting->partner = *known - 1;
        sighting->partner_hit = later->hit;
    }
}

/* Each sighting has the same chance to be among those that are kept. NULL if this one is not. */
static struct sighting *draw_place(struct intake *intake, struct candidate *candidate) {
    if (candidate->last_profile != intake->pool->profile_count && candidate->seen > SEEN_BEFORE)
        candidate->seen = SEEN_BEFORE;
    candidate->last_profile = intake->pool->profile_count;
    candidate->seen++;
    uint64_t place = candidate->sighting_count < MOST_SIGHTINGS
                         ? candidate->sighting_count++
                         : gs_mix(intake->seed, intake->conflicts++) % candidate->seen;
    return place < MOST_SIGHTINGS ? &candidate->sightings[place] : NULL;
}

static void add_conflict(const struct conflict *conflict, void *data) {
    struct intake *intake = data;
    const struct conflict_side *side = &conflict->earlier;
    if (side->hit > MOST_HITS || !side->anchor.count)
        return;
    double weight = weight_of(intake, conflict);
    struct candidate *candidate = candidate_for(intake, side->accessor, weight);
    if (!candidate || weight < candidate->weight)
        return;
    if (weight > candidate->weight) {
        candidate->weight = weight;
        candidate->seen = candidate->sighting_count = candidate->is_in_extension = 0;
    }
    candidate->is_in_extension |=
        is_in_extension(intake, side->accessor) || is_in_extension(intake, conflict->later.accessor);
    struct sighting *sighting = draw_place(intake, candidate);
    if (!sighting)
        return;
    *sighting = (struct sighting){.profile = intake->pool->profile_count - 1,
                                  .overrides_made = side->anchor.overrides_made,
                                  .thread = side->thread,
                                  .site = side->anchor.site,
                                  .visit = side->visit,
                                  .hit = side->hit,
                                  .count = side->anchor.count,
                                  .is_indirect = side->is_indirect};
    add_partner(intake, &conflict->later, sighting);
}

void pool_add_profile(struct pool *pool, const struct outcome *outcome) {
    struct access_reader reader = read_accesses(outcome->channel);
    if (!reader.count)
        return;
    struct schedule whole = schedule_of(outcome), *kept = APPEND(pool->profiles, pool->profile_count);
    kept->plan = whole.plan;
    for (size_t i = 0; i < whole.count && i < LONGEST_PREFIX; i++)
        *APPEND(kept->overrides, kept->count) = whole.overrides[i];
    schedule_free(&whole);
    struct intake intake = {.pool = pool,
                            .log = reader.log,
                            .has_python = *outcome->channel->python_version,
                            .has_gil = !outcome->channel->free_threaded,
                            .seed = gs_mix(kept->plan.seed, pool->profile_count),
                            .indexes = allocate((reader.accessor_count + 1) * sizeof *intake.indexes)};
    for_each_conflict(outcome->channel, add_conflict, &intake);
    free(intake.indexes);
}

void pool_free(struct pool *pool) {
    for (size_t i = 0; i < pool->profile_count; i++)
        schedule_free(&pool->profiles[i]);
    free(pool->profiles);
    free(pool->partners);
    free(pool->candidates);
}

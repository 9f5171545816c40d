#include "search/native_share.h"

#define PROMISING_WEIGHT (TOP_WEIGHT / 16)
/* Most bugs that need no native race are found within a hundred runs. This keeps the profiles and tries of a
 * patient search to about a fifth of those, and still finds a race in a short program within a second. */
#define PATIENCE 256
#define FIRST_PATIENT_PROFILE (3.0 / 16) /* of the patience; a profile costs about eight runs */
/* Where run 1 saw no two threads in native code at once, a profile is only a check on that. */
#define FIRST_UNLIKELY_PROFILE 256
/* So many profiles of an eager search come in a row, whatever they show. While a conflict is promising, the
 * gap between two later ones is USUAL_GROWTH of the runs since the opening. Otherwise their numbers double.
 */
#define EAGER_PROFILES 2
#define USUAL_GROWTH 0.4
#define RARE_GROWTH 2
/* Tries for each ordinary run: the best candidate's priority times this, within the bounds below. */
#define TRIES_PER_PRIORITY (32 / TOP_WEIGHT)
#define UNPROMISING_PARTS 8 /* While no candidate is promising, only one in so many of those is made. */
#define MOST_TRIES 4.0
#define FEWEST_TRIES (1.0 / 32)
/* A pool with more promising conflicts than this is crowded. Code that shares so much and works has its own
 * ways of keeping order, and each try in it is unlikely to fail. So its share shrinks as the crowd grows,
 * once the best few have had the tries of FULL_SHARE_RUNS runs. */
#define CROWD 1024
#define FULL_SHARE_RUNS 2

static uint64_t first_patient_profile(uint64_t patience) {
    uint64_t number = (uint64_t)((double)patience * FIRST_PATIENT_PROFILE);
    return number > OPENING_RUNS ? number : OPENING_RUNS + 1;
}

struct native_share native_share_of(const struct search *search, const struct gs_channel *first) {
    const struct gs_profile *profile = &first->profile;
    bool is_asked_for = search->native_races == NATIVE_RACES_ON, has_python = *first->python_version;
    struct native_share share = {.temper = PATIENT,
                                 .first_profile = OPENING_RUNS + 1,
                                 .patience =
                                     search->runs && search->runs < PATIENCE ? search->runs : PATIENCE};
    if (is_asked_for || (first->tally.choices && !has_python))
        share.temper = ALWAYS_EAGER;
    else if (!first->tally.choices || !(first->free_threaded || profile->has_native_overlap))
        share.first_profile = FIRST_UNLIKELY_PROFILE;
    else if (profile->has_native_overlap && profile->has_own_threads)
        share.temper = EAGER_FOR_EXTENSIONS;
    else
        share.first_profile = first_patient_profile(share.patience);
    return share;
}

void share_after_profile(struct native_share *share, const struct pool *pool) {
    share->profiles++;
    share->promising = 0;
    share->has_promise_in_extension = false;
    for (const struct candidate *each = pool->candidates; each < pool->candidates + pool->count; each++) {
        share->promising += each->weight >= PROMISING_WEIGHT;
        share->has_promise_in_extension |= each->weight >= PROMISING_WEIGHT && each->is_in_extension;
    }
}

static bool is_eager(const struct native_share *share) {
    return share->temper == ALWAYS_EAGER ||
           (share->temper == EAGER_FOR_EXTENSIONS && share->has_promise_in_extension);
}

static bool is_crowded(const struct native_share *share) {
    return share->temper != ALWAYS_EAGER && share->promising > CROWD;
}

uint64_t next_profile_after(const struct native_share *share, uint64_t number) {
    /* The profiles of a crowded pool are slow, and add little to it. */
    if (is_crowded(share))
        return number * RARE_GROWTH * RARE_GROWTH;
    if (share->temper != PATIENT && share->profiles < EAGER_PROFILES)
        return number + 1;
    if (share->promising && (is_eager(share) || number >= share->patience))
        return number + 1 + (uint64_t)((double)(number - OPENING_RUNS) * USUAL_GROWTH);
    return number * RARE_GROWTH;
}

static double most_eager_tries(const struct native_share *share, uint64_t number) {
    if (!is_eager(share))
        return 0;
    if (!is_crowded(share) || number < share->first_profile + FULL_SHARE_RUNS)
        return MOST_TRIES;
    double room = (double)CROWD / (double)share->promising;
    return MOST_TRIES * room * room;
}

double tries_after_run(const struct native_share *share, uint64_t number, double priority) {
    double wanted = priority * TRIES_PER_PRIORITY / (share->promising ? 1 : UNPROMISING_PARTS);
    double patient = (double)number / (double)share->patience, eager = most_eager_tries(share, number);
    double most = patient > MOST_TRIES ? MOST_TRIES : patient > eager ? patient : eager;
    return wanted > most ? most : wanted < FEWEST_TRIES ? FEWEST_TRIES : wanted;
}

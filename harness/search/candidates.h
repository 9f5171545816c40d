/* The pool of conflicts that profiles have shown, and the runs that try them. A candidate is one instruction
 * at which a stop could put a conflict's accesses in another order, with a few of the times that it was seen.
 */
#ifndef GS_SEARCH_CANDIDATES_H
#define GS_SEARCH_CANDIDATES_H

#include "workers/worker.h"

#define MOST_CANDIDATES 8192
#define MOST_SIGHTINGS 16
#define TOP_WEIGHT 1024.0 /* of two writes by the program's own code, in an extension */

struct candidate {
    struct gs_instruction instruction;
    uint8_t flags;        /* enum gs_accessor_flag */
    double weight;        /* how promising it is; only the sightings of the highest weight are kept */
    bool is_in_extension; /* One of the two accesses of those sightings is in no part of Python itself. */
    uint32_t tries;
    uint32_t eldest;        /* the index of the first candidate in the same library, */
    uint32_t library_tries; /* which counts the tries of them all here */
    bool was_reached;       /* A try has stopped a thread there. No plan depends on this. */
    uint32_t seen, last_profile, sighting_count;
    struct sighting {
        uint32_t profile; /* an index into the pool's */
        uint32_t overrides_made, thread, site, visit, hit;
        uint64_t count;
        bool is_indirect;
        uint32_t partner_hit; /* 0 if the other thread cannot be stopped after its access */
        uint32_t partner;     /* an index into the pool's partners */
    } sightings[MOST_SIGHTINGS];
};

struct pool {
    bool is_for_extensions; /* Conflicts inside the interpreter are of little interest. */
    struct candidate *candidates;
    size_t count;
    struct gs_instruction *partners;
    size_t partner_count;
    struct schedule *profiles; /* the beginning of each one's schedule */
    size_t profile_count;
};

/* candidates.c */
void pool_add_profile(struct pool *pool, const struct outcome *outcome);
void pool_free(struct pool *pool);

/* tries.c. Both depend on nothing but the pool and their arguments. */
/* The candidate that most deserves a try, and the highest priority of any; NULL if the pool is empty. */
struct candidate *best_candidate(const struct pool *pool, uint64_t seed, double *priority);
struct schedule plan_try(const struct pool *pool, const struct candidate *candidate, uint64_t seed,
                         uint64_t max_stall);

#endif

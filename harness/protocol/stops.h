/* A stop is a preemption at a machine instruction, between two scheduling points.
 *
 * It is an override like any other, and belongs to the point that its thread passed last, which is called its
 * anchor. It says: "from this point on, when the thread comes to that instruction for the nth time, stall
 * it". It lapses at the thread's next point. The instruction is named by its library's build id and its
 * offset there, so no address enters it. */
#ifndef GS_PROTOCOL_STOPS_H
#define GS_PROTOCOL_STOPS_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define GS_MAX_INSTRUCTIONS 8 /* different ones in one schedule */
#define GS_MAX_HIT ((1u << 19) - 1)
#define GS_MAX_STOP_LENGTH ((1ull << 40) - 1)
#define GS_INSPECTION 0 /* A stop of this length ends the run, which logs where the thread is. */

/* Both texts end with a NUL. */
struct gs_library_name {
    char file[80];     /* without its folder */
    char build_id[48]; /* hexadecimal; for a library that has none, a digest of its code */
};

struct gs_instruction {
    struct gs_library_name library;
    uint64_t offset; /* its address in the file, as objdump shows it */
};

static inline bool gs_is_same_instruction(const struct gs_instruction *a, const struct gs_instruction *b) {
    return a->offset == b->offset && strcmp(a->library.build_id, b->library.build_id) == 0;
}

/* Replay files hold the names, so a name never changes. */
#define GS_STOP_MOMENTS(X) \
    X(BEFORE, "before")    \
    X(AFTER, "after")      \
    X(SPLIT, "split") /* between the load and the store of an unlocked read-modify-write */

enum gs_stop_moment {
#define X(name, text) GS_STOP_##name,
    GS_STOP_MOMENTS(X)
#undef X
        GS_STOP_MOMENT_COUNT
};

/* The argument of a GS_STOP override. */
union gs_stop {
    struct {
        uint64_t instruction : 3; /* index into the plan's instructions */
        uint64_t when : 2;        /* enum gs_stop_moment */
        uint64_t hit : 19;        /* from 1; 0 where there is no stop */
        uint64_t nanoseconds : 40;
    };
    uint64_t argument;
};

/* Tells a run to make stops of its own, as a strategy makes switches. It records them as overrides.
 *
 * A thread that passes a point at `site` is stopped by `stop`. The stop ends in one of three ways: when
 * another thread has been stopped by `partner`; some points after another thread has changed the memory that
 * the instruction touches; or when its time is up. The next thread to pass that site is then stopped in turn.
 */
struct gs_hunt {
    union gs_stop stop, partner;
    uint32_t site;
    uint32_t thread; /* not 0: only this thread makes the first stop, */
    uint64_t count;  /* and not before this count of that kind of point */
    uint32_t skip;   /* visits to the site that are let pass at first */
    uint16_t linger; /* points from the change to the end of the stop; 0 if a change does not end it */
    uint16_t most_stops;
};

#endif

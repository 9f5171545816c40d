/* What goes into a run: a default policy, which needs no data, plus overrides or a seeded strategy. */
#ifndef GS_PROTOCOL_SCHEDULE_H
#define GS_PROTOCOL_SCHEDULE_H

#include "protocol/fuzz.h"
#include "protocol/stops.h"

#include <stdbool.h>
#include <stdint.h>

/* Each thread counts its events by kind. Replay files hold the names, so a name never changes. */
#define GS_EVENTS(X)                                                                               \
    X(TICK, "tick")               /* the interpreter's own check for a GIL request */              \
    X(GIL_RELEASE, "gil-release") /* after the release */                                          \
    X(GIL_TAKE, "gil-take")                                                                        \
    X(LOCK, "lock")                                                                                \
    X(UNLOCK, "unlock") /* after the release */                                                    \
    X(WAIT, "wait")                                                                                \
    X(NOTIFY, "notify")                                                                            \
    X(SPAWN, "spawn")                                                                              \
    X(START, "start")                                                                              \
    X(JOIN, "join")                                                                                \
    X(EXIT, "exit")                                                                                \
    X(YIELD, "yield")                                                                              \
    X(SPIN, "spin") /* a loop that calls nothing, found by the watchdog */                         \
    X(SLEEP, "sleep")                                                                              \
    X(IO, "io")                                                                                    \
    X(EDGE, "edge")         /* inside C code: coverage, or a free-threaded allocation */           \
    X(BLOCK, "block")       /* the thread cannot go on, so another must be chosen */               \
    X(ALLOC, "allocation")  /* no scheduling point, but a collection could start */                \
    X(BYTECODE, "bytecode") /* only in a shadowed run: before any instruction of Python code */    \
    X(WAKE, "wake-up")      /* no point: an event loop's wait ends, and a stall makes that late */ \
    X(ARRIVAL, "arrival")   /* no point: a loop finds a socket readable, and a stall delays that news */

enum gs_event {
#define X(name, text) GS_EV_##name,
    GS_EVENTS(X)
#undef X
        GS_EV_COUNT
};

static inline bool gs_is_loop_event(uint32_t event) {
    return event == GS_EV_WAKE || event == GS_EV_ARRIVAL;
}

enum gs_action {
    GS_SWITCH,  /* argument: the id of the thread that runs next */
    GS_STALL,   /* argument: nanoseconds of virtual time */
    GS_COLLECT, /* argument: the generation */
    GS_STOP,    /* argument: a union gs_stop; see stops.h */
    GS_CHECK,   /* forces nothing; an exact replay must pass here, at the step in the argument */
    GS_ACTION_COUNT
};

struct gs_override {
    uint32_t thread; /* gs_thread_id() of its creation path */
    uint16_t event;  /* enum gs_event */
    uint16_t action; /* enum gs_action */
    uint64_t count;  /* the thread's count of such events, from 1 */
    uint64_t argument;
    uint32_t site;  /* hash of the Python position; no address enters it */
    uint32_t visit; /* the thread's count of visits to that site; 0 if they were not counted */
    /* Only from a run with `by_site`: a hash of the lines of the callers. If it is not 0, only visits with
     * the same callers count. */
    uint32_t context;
};

/* Where the overrides of a run come from. The search goes through laps of GS_LAP runs. The string of a
 * strategy has an x for each run of a lap that uses it; if two lines mark the same run, the later line wins.
 * Strategies with a share of the lap must be listed first.
 *
 * search/plan.c does some things in every nth run, such as going through exit. GS_LAP has no common factor
 * with any such n, so that each strategy is combined with each of those kinds of run. */
#define GS_LAP 11
#define GS_OWN_STRATEGIES(X)                                                           \
    X(STARVE, "starve", "x.x.x.x....")                                                 \
    X(POS, "pos", "...x.......")                                                       \
    X(PCT, "pct", "........x..")                                                       \
    X(RARE, "rare", ".x.....x..x")                                                     \
    X(RANDOM, "random", ".....x...x.")                                                 \
    X(STEER, "steer", "")     /* stalls at the places of a predicted lock inversion */ \
    X(FUZZ, "fuzz", "")       /* follows the rules of the plan's input */              \
    X(ABREAST, "abreast", "") /* for the runs that log accesses */                     \
    X(MEET, "meet", "")       /* brings two threads to the two sides of a conflict */  \
    X(LINGER, "linger", "")   /* holds a thread back until the program is ending */
#define GS_STRATEGIES(X) X(GIVEN, "given", "") /* only the list in the channel */ GS_OWN_STRATEGIES(X)

enum gs_strategy_id {
#define X(name, text, turns) GS_STRATEGY_##name,
    GS_STRATEGIES(X)
#undef X
        GS_STRATEGY_COUNT
};

/* Which part of a run logs its accesses: none, the times with several threads, or all. */
enum gs_observation { GS_OBSERVE_NOTHING, GS_OBSERVE_THREADS, GS_OBSERVE_ALL };

/* A shadowed run counts each thread's instructions of Python code, and can be preempted before any of them.
 * The real interpreter cannot, so such a run is only ever an experiment on a failure that is already known.
 * In it, an override with the site 0 is found by its count alone. */
struct gs_shadow {
    bool is_on;
    bool is_survey; /* It logs the first few uses at each site, whenever there are several threads. */
    uint32_t
        thread; /* not 0: the run logs gs_use_records, once this thread has come to `from` instructions */
    uint64_t from;
    /* The uses of a loop are cut short after the next override; or, if this is not 0, from this count on. */
    uint64_t brief_from;
};

enum gs_file_log { GS_LOG_NO_FILES, GS_LOG_FILES, GS_LOG_FILES_WITH_STACKS };

/* An event of the default schedule, at which a run can become a template: the thread's nth of that kind. With
 * the count 0 it is none. */
struct gs_checkpoint {
    uint32_t thread, event;
    uint64_t count;
};

struct gs_plan {
    uint64_t seed;       /* of the strategy */
    uint64_t entropy;    /* of what getrandom() gives the program */
    uint64_t round;      /* counts the runs with one aim; its lowest bit picks one side of `focus` */
    uint64_t sweep;      /* where in the profile the first target is, as a fraction of 2^64; 0 for anywhere */
    uint64_t trace_from; /* a trace leaves out the steps before this one */
    uint32_t strategy;
    uint32_t focus[2];     /* places for GS_STRATEGY_STEER, and spots for GS_STRATEGY_MEET */
    uint32_t gc_threshold; /* collect whenever this many containers are young; 0: the strategy chooses */
    uint32_t watched_free; /* log the stack that frees the Python object with this serial number */
    uint32_t inspected_allocation; /* end an observed run at the allocation with this number, from 1 */
    uint8_t withhold;              /* put off the program's own collections until the first forced one */
    uint8_t finalize;              /* enum gs_finalize */
    /* Match given overrides by their site and visit instead of their count of events. That survives more
     * changes to the program. */
    uint8_t by_site;
    uint8_t calibrate;        /* count the visits to each place into the profile */
    uint8_t timeless_stalls;  /* a stall ends before it could make a timeout expire */
    uint8_t sleepless_stalls; /* with the above: nor does a stall outlast a sleep */
    uint8_t scan_all;         /* look for dying objects in the oldest generation too */
    uint8_t observe;          /* enum gs_observation; see accesses.h */
    uint8_t idle_stops;       /* a stop has its breakpoint, but its thread goes straight on */
    uint8_t file_log;         /* enum gs_file_log; see files.h */
    uint8_t feeds_back;       /* fill in the channel's feedback, for a fuzzer */
    uint32_t data;            /* not 0: the supervisor's number for the bytes that a fuzz harness is given */
    struct gs_checkpoint checkpoint; /* only for the one run that is to stop there */
    struct gs_hunt hunt;
    struct gs_shadow shadow;
    struct gs_instruction instructions[GS_MAX_INSTRUCTIONS]; /* of the stops; the rest have the offset 0 */
    struct gs_input input; /* a fuzzer's input; other strategies use only its operations */
};

enum gs_finalize { GS_FINALIZE_NEVER, GS_FINALIZE_ALWAYS, GS_FINALIZE_IF_THREADS_REMAIN };

/* A site is a position in Python code. A place is a site together with the low bits of the native caller,
 * which ASLR leaves alone. A spot is a place that, at the entry of a Python function, also tells its Python
 * callers apart. The profile says which spots the default schedule visits, and how often. The three classes
 * of Python code are listed with the likeliest to show a bug first. */
enum gs_place_class {
    GS_PLACE_OWN,      /* Python code outside the standard library lets go of the GIL */
    GS_PLACE_LIBRARY,  /* the standard library does */
    GS_PLACE_PLUMBING, /* the threading module does, or the interpreter uses a lock or a file */
    GS_PLACE_NATIVE,
    GS_PLACE_GATED,     /* the thread keeps the GIL, so only native threads could run */
    GS_PLACE_OWN_ALLOC, /* allocations, in the order of the first three */
    GS_PLACE_LIBRARY_ALLOC,
    GS_PLACE_PLUMBING_ALLOC,
    GS_PLACE_CLASSES
};

#define GS_PROFILE_SLOTS 32768
#define GS_PROFILE_CLASS_MAX 3072

#define GS_MOST_LINGERING 256
#define GS_MOST_LATE_TAKERS 4

enum gs_milestone {
    GS_AT_START,
    GS_AT_FIRST_THREAD,
    GS_AFTER_ONE_TIME_WORK, /* a heavy import or compilation has ended */
    GS_AT_LAST_STRETCH,     /* about a sixth of a long run is left */
    GS_AT_FINALIZE,
    GS_AT_END,
    GS_MILESTONES
};

/* From the start of a run to a milestone; all 0 if it did not come. */
struct gs_cost {
    uint64_t events;      /* steps, allocations, frees and the like */
    uint64_t nanoseconds; /* of processor time */
};

struct gs_profile {
    /* GS_AT_FIRST_THREAD is filled in only if a snapshot could be taken there. */
    struct gs_cost costs[GS_MILESTONES];
    struct gs_checkpoint checkpoints[GS_MILESTONES]; /* of the two milestones that can have one */
    uint64_t step_cost;                              /* not 0: what gs_settings.step_cost should be */
    uint64_t reading_cost;                           /* the same for gs_settings.reading_cost */
    uint64_t slept;                                  /* nanoseconds of virtual time in which no thread ran */
    uint64_t points;                                 /* scheduling points in all */
    uint64_t wake_ups, arrivals;                     /* the events of those kinds */
    bool has_rivals;         /* The run had started a second thread by the last of those. */
    bool has_long_timeout;   /* It had one that only the longest of stalls could outlast. */
    bool has_native_overlap; /* code outside the interpreter ran without the GIL beside another thread */
    bool has_own_threads; /* a Python program has started a thread itself, and not only through a library */
    /* The slots of the spots that were last passed by threads which outlive the program's main code, the
     * latest first. */
    uint32_t lingering_count;
    uint16_t lingering[GS_MOST_LINGERING];
    uint32_t late_taker_count; /* The first of those at which the thread is about to ask for the GIL. */
    uint16_t late_takers[GS_MOST_LATE_TAKERS];
    /* The main thread's last point before finalization at which another thread could have run. */
    struct gs_last_chance {
        uint32_t spot, visit;
    } last_chance;
    uint32_t count[GS_PLACE_CLASSES];
    uint16_t order[GS_PLACE_CLASSES][GS_PROFILE_CLASS_MAX]; /* slots, in order of first visit */
    struct gs_spot {
        uint32_t spot; /* 0: a free slot */
        uint32_t visits;
        uint32_t first_thread, last_thread;
    } slots[GS_PROFILE_SLOTS];
};

/* Thread paths: "0" is the main thread and "0.2" the second thread that it started. "0.f1" is the
 * first process that it forked, and "x1" the first Python started through exec. */
#define GS_PATH_MAX 48

/* 2^64 divided by the golden ratio. Its multiples are spread evenly over all 64-bit numbers. */
#define GS_GOLDEN_STEP 0x9e3779b97f4a7c15u

/* The finalizer of SplitMix64. Replay files depend on its values. */
static inline uint64_t gs_mix(uint64_t a, uint64_t b) {
    uint64_t x = a * GS_GOLDEN_STEP + b + 1;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9u;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebu;
    return x ^ (x >> 31);
}

static inline uint64_t gs_hash_text(const char *text) {
    uint64_t hash = 0;
    for (; *text; text++)
        hash = gs_mix(hash, (unsigned char)*text);
    return hash;
}

/* Never 0, which stands for no thread. */
static inline uint32_t gs_thread_id(const char *path) {
    return (uint32_t)gs_hash_text(path) | 1;
}

/* The order in which the runtime wants given overrides. */
static inline int gs_override_compare(const void *left, const void *right) {
    const struct gs_override *a = left, *b = right;
    if (a->thread != b->thread)
        return a->thread < b->thread ? -1 : 1;
    if (a->event != b->event)
        return a->event - b->event;
    return (a->count > b->count) - (a->count < b->count);
}

#endif

/* What every seeded strategy does beside its own choices. These rules aim at three moments that no profile
 * shows: an object that is being destroyed, a finalizer, and the end of the program. They also interleave
 * processes, among which a strategy cannot choose. */
#include "runtime/sched/strategies/strategy.h"

#define DYING_STALL (2 * GS_MILLISECOND)       /* long enough for another thread to reach an allocation */
#define FINALIZER_STALL (200 * GS_MICROSECOND) /* short, since a run may have many finalizers */
/* Each run draws `finalizer_odds` and half of `ending_odds` up to these limits. Small odds try more moments
 * in a run, and large odds let a thread get further first. */
#define FINALIZER_ODDS 7
#define ENDING_ODDS 15
#define SPARE_DYING_ODDS 4 /* One in so many points with a dying object is left to the strategy. */
/* One run in so many leaves the order of processes to the strategy's own stalls. Each of the others stalls a
 * process at a spot's first visit one time in n, with n up to PROCESS_ODDS, and at later visits more seldom.
 */
#define UNMIXED_ODDS 3
#define PROCESS_ODDS 63
#define FRESH_VISITS 4 /* the chance falls after each so many visits */
#define COUNTERS 256   /* spots with the same hash share a counter of visits */
/* Such a stall lets the other processes make from one system call to some thousands. */
#define SHORTEST_PROCESS_STALL GS_MICROSECOND
#define LONGEST_PROCESS_STALL (4 * GS_MILLISECOND)

static uint64_t process_odds; /* 0 if processes are not stalled at random */
static uint32_t visits[COUNTERS];
static uint64_t finalizer_odds; /* one in so many points in a finalizer stalls; 0 for none */
/* Once the program is ending, one in so many points switches; 0 leaves that to the strategy. */
static uint64_t ending_odds;

static void begin(void) {
    gs_collect_policy_begin();
    finalizer_odds = gs_one_in(2) ? gs_log_uniform(FINALIZER_ODDS) : 0;
    /* All processes must come to the same odds, and a program with one must not lose a draw to them. */
    uint64_t bits = gs_mix(gs.plan.seed, UNMIXED_ODDS);
    process_odds = bits % UNMIXED_ODDS ? 2 + ((bits >> 8) % PROCESS_ODDS >> (bits >> 32) % 4) : 0;
}

static bool stalls_process(const struct gs_moment *moment) {
    return process_odds && gs_has_family() && gs_others_may_notice(moment) &&
           gs_one_in(process_odds * (1 + visits[(moment->spot >> 8) % COUNTERS]++ / FRESH_VISITS));
}

static bool override(const struct gs_moment *moment, struct gs_choice *choice) {
    *choice = (struct gs_choice){moment->standard, 0};
    if (moment->hint == GS_HINT_DYING && gs_contended() && !gs_one_in(SPARE_DYING_ODDS)) {
        /* The destructor waits while another thread starts a collection. */
        gs_collect_soon(gs_sched.dying_generation);
        choice->stall = DYING_STALL;
    } else if (moment->hint == GS_HINT_COLLECTING && finalizer_odds && moment->rival &&
               gs_one_in(finalizer_odds)) {
        finalizer_odds++;
        choice->stall = FINALIZER_STALL;
    } else if (stalls_process(moment)) {
        choice->stall =
            SHORTEST_PROCESS_STALL * gs_log_uniform(LONGEST_PROCESS_STALL / SHORTEST_PROCESS_STALL);
    } else if (ending_odds && moment->event != GS_EV_BLOCK) {
        if (gs_one_in(ending_odds))
            choice->next = gs_random_thread(moment);
    } else {
        return false;
    }
    return true;
}

/* The program's exit may catch a remaining thread in the middle of anything, so in half of the runs all
 * threads take random turns from here on. */
static void ending(void) {
    if (gs_one_in(2))
        ending_odds = 2 * gs_log_uniform(ENDING_ODDS);
}

static bool may_collect(enum gs_chance chance) {
    return chance == GS_GOOD_CHANCE && gs_collect_policy_active();
}

static int collect(const struct gs_moment *moment, int young, int dying_generation) {
    return dying_generation >= 0 ? dying_generation : gs_collect_policy_choose(moment, young);
}

const struct gs_rules gs_usual_rules = {.begin = begin,
                                        .override = override,
                                        .ending = ending,
                                        .may_collect = may_collect,
                                        .collect = collect,
                                        .delay = gs_delay_policy_choose};

static void begin_nothing(void) {}

static bool override_nothing(const struct gs_moment *moment, struct gs_choice *choice) {
    (void)moment, (void)choice;
    return false;
}

static bool never_collect(enum gs_chance chance) {
    (void)chance;
    return false;
}

static int collect_nothing(const struct gs_moment *moment, int young, int dying_generation) {
    (void)moment, (void)young, (void)dying_generation;
    return GS_NO_COLLECTION;
}

const struct gs_rules gs_no_rules = {.begin = begin_nothing,
                                     .override = override_nothing,
                                     .may_collect = never_collect,
                                     .collect = collect_nothing};

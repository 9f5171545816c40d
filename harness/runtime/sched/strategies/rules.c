/* What every seeded strategy does beside its own choices. These rules aim at three moments that no profile
 * shows: an object that is being destroyed, a finalizer, and the end of the program. */
#include "runtime/sched/strategies/strategy.h"

#define DYING_STALL (2 * GS_MILLISECOND)       /* long enough for another thread to reach an allocation */
#define FINALIZER_STALL (200 * GS_MICROSECOND) /* short, since a run may have many finalizers */
/* Each run draws `finalizer_odds` and half of `ending_odds` up to these limits. Small odds try more moments
 * in a run, and large odds let a thread get further first. */
#define FINALIZER_ODDS 7
#define ENDING_ODDS 15
#define SPARE_DYING_ODDS 4 /* One in so many points with a dying object is left to the strategy. */

static uint64_t finalizer_odds; /* one in so many points in a finalizer stalls; 0 for none */
/* Once the program is ending, one in so many points switches; 0 leaves that to the strategy. */
static uint64_t ending_odds;

static void begin(void) {
    gs_collect_policy_begin();
    finalizer_odds = gs_one_in(2) ? gs_log_uniform(FINALIZER_ODDS) : 0;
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

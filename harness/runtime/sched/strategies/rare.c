/* A random walk that favours what is rare: the chance of a switch at a spot falls as the visits to it
 * grow. So a loop gets few switches however long it is, and a line that runs once keeps its chance. */
#include "runtime/sched/strategies/strategy.h"

#define COUNTERS 1024  /* spots with the same hash share a counter of visits */
#define FRESH_VISITS 4 /* the chance of a switch at a spot falls after each so many visits */
/* A first visit switches one time in n, and each run draws n up to this. A small n tries more spots in a run,
 * and a large n lets a thread get further between switches. */
#define LARGEST_ODDS 31

static uint32_t visits[COUNTERS];
static uint64_t odds;
static bool by_thread, by_priority;

static void begin(void) {
    odds = gs_log_uniform(LARGEST_ODDS);
    by_thread = gs_one_in(2);
    by_priority = gs_one_in(2);
}

static struct gs_choice choose(const struct gs_moment *moment) {
    uint32_t *count = &visits[((moment->spot >> 8) + by_thread * (moment->self->id >> 8)) % COUNTERS];
    bool switches =
        moment->event != GS_EV_BLOCK && moment->rival && gs_one_in(odds * (1 + (*count)++ / FRESH_VISITS));
    if (!by_priority)
        return (struct gs_choice){
            switches || moment->event == GS_EV_BLOCK ? gs_random_thread(moment) : moment->standard, 0};
    if (switches)
        gs_set_priority(moment->self, gs_random_priority());
    return (struct gs_choice){gs_highest_priority(moment), 0};
}

const struct gs_strategy gs_strategy_RARE = {.rules = &gs_usual_rules, .begin = begin, .choose = choose};

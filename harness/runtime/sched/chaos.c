/* Chaos mode: threads run in parallel on the real primitives and the real clock. Each would-be scheduling
 * point may delay its thread, or hold it briefly until another arrives, so that the two leave together. */
#include "runtime/sched/sched.h"

#define MEETING_LIMIT (100 * GS_MICROSECOND)
#define MEETINGS_IN_VAIN 64 /* after these, a thread stops waiting for company */

static _Atomic unsigned meeting; /* odd while one thread waits there */

static uint64_t draw(struct gs_thread *self) {
    return gs_mix(gs.plan.seed + self->id, ++self->chaos.draws);
}

static void spin_for(uint64_t length) {
    for (uint64_t end = gs_real_time() + length; gs_real_time() < end;)
        gs_cpu_relax();
}

static void meet(struct gs_thread *self) {
    unsigned ticket = ++meeting;
    if (ticket % 2 == 0)
        return;
    for (uint64_t end = gs_real_time() + MEETING_LIMIT; meeting == ticket && gs_real_time() < end;)
        gs_cpu_relax();
    if (atomic_compare_exchange_strong(&meeting, &ticket, ticket + 1))
        self->chaos.lonely++;
}

static struct gs_thread *arrive(struct gs_thread *self, const void *caller) {
    gs_set_busy(self, true);
    if (gs_sched.locate)
        gs_sched.locate(self);
    if (gs.plan.strategy != GS_STRATEGY_GIVEN && gs_thread_count > 1) {
        uint64_t number_drawn = draw(self), rarity = 4ull << gs.plan.seed % 8;
        uint64_t place = gs_mix(gs.plan.seed, self->site + ((uintptr_t)caller & 0xfff));
        if (place % 4 == 0 && number_drawn % 4 == 0 && self->chaos.lonely < MEETINGS_IN_VAIN) {
            meet(self);
        } else if (number_drawn % rarity == 0) {
            spin_for((number_drawn >> 32) % (256ull << (number_drawn >> 16) % 8));
        } else if (number_drawn % (rarity * 32) == 1 && self->chaos.slept < gs.settings.max_stall / 4) {
            struct timespec length = gs_timespec((number_drawn >> 32) % (500 * GS_MICROSECOND));
            self->chaos.slept += length.tv_nsec;
            gs_syscall(SYS_nanosleep, &length);
        }
    }
    gs_set_busy(self, false);
    return NULL;
}

/* Half of the runs collect, each at a rate of its own. */
static bool count_allocation(struct gs_thread *self, enum gs_chance chance) {
    uint64_t style = gs.plan.seed >> 8;
    return chance == GS_GOOD_CHANCE && gs.plan.strategy != GS_STRATEGY_GIVEN && style % 2 &&
           draw(self) % (8ull << (style >> 1) % 8) == 0;
}

static int collect_youngest(struct gs_thread *self, size_t size, int young, int dying_generation) {
    (void)self, (void)size, (void)young, (void)dying_generation;
    return 0;
}

static long gate_interval(void) {
    return gs.plan.strategy == GS_STRATEGY_GIVEN ? 0 : 1L << gs.plan.seed % 10;
}

static void start(struct gs_thread *self) {
    self->state = GS_PARALLEL;
}

const struct gs_mode gs_chaos_mode = {GS_PARALLEL,      start,        arrive, count_allocation,
                                      collect_youngest, gate_interval};

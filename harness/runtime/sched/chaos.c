/* Chaos mode: threads run in parallel on the real primitives and the real clock. Each would-be scheduling
 * point may delay its thread by a spin or a sleep. Or it may be a *meeting*: the thread waits briefly until
 * another arrives at a meeting, so that the two leave together. */
#include "runtime/sched/sched.h"

#define MEETING_LIMIT (100 * GS_MICROSECOND) /* the longest wait for a second thread */
#define MEETINGS_IN_VAIN 64                  /* a thread that has waited so often for nobody stops waiting */
/* The next three values are each doubled up to SCALES - 1 times, by the seed or by a draw. Frequent delays
 * try more moments, and rare ones leave the threads more time to overlap. */
#define SCALES 8
#define SPIN_ODDS 4ull       /* one in so many points spins */
#define SPIN_LENGTH 256ull   /* nanoseconds at most */
#define COLLECTION_ODDS 8ull /* one in so many allocations of a container collects */
/* The rest are not scaled. One in so many places has meetings, at one in so many visits. */
#define MEETING_ODDS 4
#define SPINS_FOR_A_SLEEP 32 /* a sleep costs far more than a spin */
#define LONGEST_SLEEP (500 * GS_MICROSECOND)
#define SLEEP_SHARE 4      /* a thread sleeps for at most max_stall divided by this */
#define INTERVAL_SCALES 10 /* switch intervals are the powers of two from 1 to 512 microseconds */

static _Atomic unsigned meeting; /* odd while a thread waits at a meeting */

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
        uint64_t bits = draw(self), odds = SPIN_ODDS << gs.plan.seed % SCALES;
        uint64_t place = gs_mix(gs.plan.seed, self->site + ((uintptr_t)caller & 0xfff));
        if (place % MEETING_ODDS == 0 && bits % MEETING_ODDS == 0 && self->chaos.lonely < MEETINGS_IN_VAIN) {
            meet(self);
        } else if (bits % odds == 0) {
            spin_for((bits >> 32) % (SPIN_LENGTH << (bits >> 16) % SCALES));
        } else if (bits % (odds * SPINS_FOR_A_SLEEP) == 1 &&
                   self->chaos.slept < gs.settings.max_stall / SLEEP_SHARE) {
            struct timespec length = gs_timespec((bits >> 32) % LONGEST_SLEEP);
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
           draw(self) % (COLLECTION_ODDS << (style >> 1) % SCALES) == 0;
}

static int collect_youngest(struct gs_thread *self, size_t size, int young, int dying_generation) {
    (void)self, (void)size, (void)young, (void)dying_generation;
    return 0;
}

static long gate_interval(void) {
    return gs.plan.strategy == GS_STRATEGY_GIVEN ? 0 : 1L << gs.plan.seed % INTERVAL_SCALES;
}

static void start(struct gs_thread *self) {
    self->state = GS_PARALLEL;
}

const struct gs_mode gs_chaos_mode = {GS_PARALLEL,      start,        arrive, count_allocation,
                                      collect_youngest, gate_interval};

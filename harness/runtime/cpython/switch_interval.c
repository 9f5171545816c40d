/* CPython takes the GIL from a thread only after another has waited for a whole switch interval. A usual
 * interval is so short that it could end at any tick. But a program may set a long one so that its threads
 * are never preempted, and then a tick must not hand the GIL over before the interval has passed. */
#include "runtime/cpython/api.h"

/* A busy machine can keep a thread off its processor for less than this, which no program can rule out. */
#define LONG_INTERVAL (100 * GS_MILLISECOND)
/* A thread that spins must sit the interval out. After this many ticks in the same few places, each costs
 * about as much virtual time as it takes real time, so that the wait is no longer than in plain Python. */
#define SPINNING_TICKS 512
#define SPINNING_TICK_COST GS_MICROSECOND

static const struct gs_thread *holder; /* the thread that has kept the GIL, against a rival, since `since` */
static uint64_t since;

static uint64_t interval(void) {
    return GS_FIELD(gs_gil_state(), gil_interval, unsigned long) * GS_MICROSECOND;
}

bool gs_switch_interval_is_long(void) {
    return interval() >= LONG_INTERVAL && gs.settings.revision >= 2;
}

bool gs_switch_interval_protects(const struct gs_thread *self) {
    if (!gs_python_of(self)->in_tick || !gs_switch_interval_is_long()) {
        holder = NULL;
        return false;
    }
    uint64_t now = gs_clock.now - gs_sched.stalled; /* Our own stalls do not use the interval up. */
    if (holder != self || TAILQ_EMPTY(&gs_sched.runnable)) {
        holder = self;
        since = now;
    } else if (gs_sched.repeats >= SPINNING_TICKS) {
        gs_clock_advance(SPINNING_TICK_COST);
    }
    return now < since + interval();
}

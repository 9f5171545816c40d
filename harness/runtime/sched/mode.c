/* The choice of mode, and the usual one, in which threads take turns. chaos.c has the other. */
#include "runtime/sched/decide.h"

const struct gs_mode *gs_mode = &gs_controlled_mode;

void gs_choose_mode(void) {
    if (gs.settings.chaos)
        gs_mode = &gs_chaos_mode;
    /* Threads that run in parallel have no order that a trace could record. */
    gs.settings.trace &= gs_mode->running == GS_RUNNING;
}

static void start(struct gs_thread *self) {
    gs_await_turn(self, NULL);
}

static struct gs_thread *arrive(struct gs_thread *self, const void *caller) {
    (void)caller;
    GS_ASSERT(self->state == GS_LOOSE);
    gs_rejoin(self);
    return self;
}

static long gate_interval(void) {
    return 0;
}

const struct gs_mode gs_controlled_mode = {GS_RUNNING,           start,        arrive, gs_count_allocation,
                                           gs_decide_collection, gate_interval};

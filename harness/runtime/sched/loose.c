/* Threads that run without the turn.
 *
 * A thread that sleeps or computes where we cannot stop it becomes *loose*: it goes on beside the others, and
 * asks for the turn back at its next wrapper. The order of events then depends on the real clock, so such a
 * run may not repeat exactly. */
#include "runtime/sched/decide.h"

/* Finds a thread to run gs_idle() in the place of the loose one. Any parked thread will do, since idling does
 * not end its own stall or wait. */
static struct gs_thread *any_parked(void) {
    FOR_EACH_THREAD (thread)
        if (thread->state == GS_BLOCKED || thread->state == GS_RUNNABLE)
            return thread;
    return NULL;
}

bool gs_let_loose(struct gs_thread *self, bool computing) {
    gs_set_busy(self, true);
    GS_TELL_OBSERVER(pause);
    gs.channel->tally.outside = true;
    /* A stall imitates a thread that the kernel has left without a processor. If it lasted through a long
     * computation, it would be far longer than any delay that the program has to allow for. */
    if (computing)
        gs_end_stalls(GS_MAX_THREADS);
    gs_check_waits(true);
    struct gs_thread *next = gs_oldest_that_can_run(), *idler = next ? NULL : any_parked();
    if (next || idler) {
        self->state = GS_LOOSE;
        self->computing = computing;
        gs_sched.loose++;
        gs_sched.computing += computing;
        gs_sched.io_happened = true;
    }
    if (next)
        gs_switch_to(self, next, false);
    else if (idler)
        gs_thread_unpark(idler);
    else
        gs_family_step_aside();
    gs_set_busy(self, false);
    return next || idler;
}

static void ask_for_turn(struct gs_thread *self) {
    self->wants_turn_back = true;
    gs_sched.has_news = true;
    gs.process->nudge_at = 1; /* The thread that has the turn may itself be asleep where we cannot see it. */
    gs_await_turn(self, NULL);
    self->wants_turn_back = false;
    gs.process->nudge_at = 0;
}

void gs_rejoin(struct gs_thread *self) {
    gs_set_busy(self, true);
    ask_for_turn(self);
    gs_set_busy(self, false);
}

void gs_abandon_wait(struct gs_thread *self) {
    if (self->parked) {
        ask_for_turn(self);
    } else if (self->state == GS_BLOCKED || self->state == GS_RUNNABLE) {
        /* The thread was inside gs_idle(), and so has the turn already. */
        if (self->state == GS_BLOCKED)
            gs_end_wait(self, GS_INTERRUPTED);
        gs_switch_to(self, self, false);
        gs.process->stuck = false;
        gs.process->running = *gs_thread_tid(self);
    }
    self->gated = false;
    self->listens_on = NULL;
    self->nudged = NULL;
    self->signalled = GS_NOT_SIGNALLED;
    gs_set_busy(self, false);
}

void gs_run_freely(void) {
    static uint64_t last_real, last_virtual;
    uint64_t real = gs_real_time();
    if (last_real && last_virtual + (real - last_real) > gs_clock.now)
        gs_clock_advance(last_virtual + (real - last_real) - gs_clock.now);
    last_real = real;
    last_virtual = gs_clock.now;
    gs_member.seat = NULL;
    gs_decide_nothing_more();
    gs_end_stalls(GS_MAX_THREADS);
}

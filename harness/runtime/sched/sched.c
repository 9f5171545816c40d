#include "runtime/sched/sched.h"

#include "runtime/sched/decide.h"
#include "runtime/sched/holds.h"

#include <stdio.h>
#include <string.h>

/* A thread is taken to spin after SPIN_REPEATS points in a row among the last SPIN_PLACES places. A lower
 * count ends a real spin sooner, but mistakes more working loops for spins. */
#define SPIN_REPEATS 512
#define SPIN_PLACES 8
#define POLL_INTERVAL 1024 /* steps between polls, each of which may cost system calls */
#define TRACE_SAMPLING 256 /* a trace logs one in so many ticks and edges, to stay small */
#define SETTLE_STEPS 20000 /* gs_sched_settle() gives up after these, since a thread may never block */
/* It gives up much sooner on a thread that spins, as each spin waits for a nudge. */
#define SETTLE_SPINS 32
/* Nanoseconds of virtual time. Each is no more than the real event takes, because work that seemed slower
 * than it is could make a timeout expire. */
#define EDGE_COST 2
#define SYSTEM_CALL_COST 500
#define STEP_COST 40

struct gs_sched gs_sched;
const struct gs_observer *gs_observer;
static uint32_t recent_places[SPIN_PLACES], newest_place;
/* When the end of a quantum last gave the turn to a thread that does not need the gate, and to one that
 * does. */
static uint64_t last_fair_turn[2];

static uint64_t cost_of(enum gs_event event) {
    switch (event) {
    case GS_EV_EDGE:
        return EDGE_COST;
    case GS_EV_YIELD:
    case GS_EV_IO:
        return SYSTEM_CALL_COST;
    default:
        return STEP_COST;
    }
}

static void reset_queues(struct gs_thread *self) {
    TAILQ_INIT(&gs_sched.runnable);
    gs_sched.runnable_ungated = gs_sched.loose = gs_sched.computing = 0;
    gs_sched.turn_began = gs_clock.now - gs_clock.asleep;
    gs_waits_reset();
    self->state = gs_mode->running;
    gs.process->running = *gs_thread_tid(self);
}

void gs_sched_init(const char *path) {
    gs_threads_init();
    struct gs_thread *self = gs_thread_new(path, "");
    gs_thread_adopt(self);
    reset_queues(self);
    gs_log_thread(self, NULL, gs.is_child ? "child" : "main");
}

void gs_sched_show_state(void) {
    gs.process->running = *gs_thread_tid(gs_self);
    gs.process->contended = gs_contended();
    gs.process->has_threads = gs_thread_count > 1;
}

void gs_sched_begin_run(void) {
    gs_sched.steps = gs_sched.stalled = gs_sched.repeats = newest_place = 0;
    memset(recent_places, 0, sizeof recent_places);
    gs_clock.run_start = last_fair_turn[0] = last_fair_turn[1] = gs_clock.now;
    gs_sched_show_state();
    gs.channel->tally.threads += gs_thread_count;
    FOR_EACH_THREAD (thread) {
        memset(thread->counts, 0, sizeof thread->counts);
        thread->clock_readings = thread->readings_in_a_row = 0;
        thread->random = gs_mix(gs.plan.entropy, thread->id);
    }
}

void gs_sched_after_fork(void) {
    struct gs_thread *self = gs_self, *other;
    gs_threads_init();
    while ((other = TAILQ_FIRST(&gs_threads)) != self || (other = TAILQ_NEXT(self, in_all))) {
        gs_holds_orphan(other);
        gs_thread_free(other);
    }
    if (gs_sched.gate_holder != self)
        gs_sched.gate_holder = NULL;
    char step[16];
    snprintf(step, sizeof step, ".f%u", self->forks);
    gs_thread_set_path(self, self->path, step);
    self->children = self->forks = 0;
    memset(self->counts, 0, sizeof self->counts);
    gs_clock_after_fork();
    self->used = self->stalled_at = 0;
    self->last_point = (struct gs_override){0};
    self->next_point = NULL;
    reset_queues(self);
    gs.channel->tally.threads++;
    gs_log_thread(self, NULL, "child");
}

void gs_make_runnable(struct gs_thread *thread) {
    GS_ASSERT(thread->state != GS_RUNNABLE && thread->state != GS_PARALLEL && !thread->wait);
    thread->state = GS_RUNNABLE;
    thread->since = gs_clock.now;
    TAILQ_INSERT_TAIL(&gs_sched.runnable, thread, in_queue);
    gs_sched.runnable_ungated += !thread->gated;
    gs_sched.epoch++;
    gs_flag_contention();
}

void gs_flag_contention(void) {
    if (gs_sched.gate_contended)
        gs_sched.gate_contended();
    atomic_store_explicit(&gs.process->contended, true, memory_order_relaxed);
}

struct gs_thread *gs_oldest_that_can_run(void) {
    if (gs_sched.gate_holder && gs_sched.gate_holder->state != GS_RUNNABLE && !gs_sched.runnable_ungated)
        return NULL;
    struct gs_thread *thread = TAILQ_FIRST(&gs_sched.runnable);
    while (thread && !gs_can_run(thread))
        thread = TAILQ_NEXT(thread, in_queue);
    return thread;
}

static struct gs_thread *await_any(void) {
    struct gs_thread *next;
    if (gs_sched.io_happened || gs_sched.has_news)
        gs_check_waits(true);
    while (!(next = gs_oldest_that_can_run()))
        gs_idle();
    return next;
}

static void make_running(struct gs_thread *next) {
    GS_ASSERT(next->state == GS_RUNNABLE && (next->gated || gs_sched.runnable_ungated));
    TAILQ_REMOVE(&gs_sched.runnable, next, in_queue);
    gs_sched.runnable_ungated -= !next->gated;
    next->state = GS_RUNNING;
    atomic_store_explicit(&gs.process->stuck, false, memory_order_relaxed);
    gs_sched.epoch++;
    gs_sched.repeats = 0;
    atomic_store_explicit(&gs.process->contended, gs_contended(), memory_order_relaxed);
}

/* A thread that becomes loose may wake a parked thread that cannot go on yet. The woken thread then idles
 * here, and passes the turn to the first thread that can run. */
void gs_await_turn(struct gs_thread *self, struct gs_thread *next) {
    gs_thread_park(self, next);
    while ((self = gs_self)->state != GS_RUNNING) {
        if (gs_sched.at_checkpoint) {
            gs_sched_hooks.checkpoint(self);
            gs_thread_park(self, gs_sched.at_checkpoint);
            continue;
        }
        make_running(next = await_any());
        if (next != self)
            gs_thread_park(self, next);
    }
}

void gs_switch_to(struct gs_thread *self, struct gs_thread *next, bool park) {
    make_running(next);
    if (next == self)
        return;
    self->used += gs_clock.now - gs_clock.asleep - gs_sched.turn_began;
    gs_sched.turn_began = gs_clock.now - gs_clock.asleep;
    if (gs.running && !gs_runs_apart())
        gs.channel->tally.schedule = gs_mix(gs.channel->tally.schedule + self->place, next->id);
    if (gs.settings.trace)
        gs_trace(self, GS_MARK_SWITCH, NULL, next->id);
    if (park)
        gs_await_turn(self, next);
    else
        gs_thread_unpark(next);
}

static void describe(struct gs_moment *moment, struct gs_thread *self, enum gs_event event,
                     const void *caller) {
    /* Where one wrapper calls another, the caller's address is left out. It would change with each build of
     * the runtime, and so would the search. */
    uint32_t site = self->site + event,
             place = gs_place_of(site, gs_is_our_code((uintptr_t)caller) ? 0 : (uintptr_t)caller);
    *moment = (struct gs_moment){.self = self,
                                 .event = event,
                                 .count = ++self->counts[event],
                                 .site = site,
                                 .place = place,
                                 .spot = place ^ self->context_site >> 1,
                                 .caller = caller};
}

static struct gs_thread *choose_successor(struct gs_thread *self) {
    struct gs_moment moment;
    struct gs_thread *oldest = await_any();
    describe(&moment, self, GS_EV_BLOCK, NULL);
    moment.standard = moment.rival = oldest;
    return gs_decide(&moment).next;
}

void gs_pass_turn(struct gs_thread *self, bool park) {
    gs_switch_to(self, choose_successor(self), park);
}

static void advance(enum gs_event event) {
    gs_sched.steps++;
    gs_show_progress();
    bool timing = gs_contended_here() || (gs_member.is_awaited && gs_has_family());
    gs_clock_advance(timing && gs.running && gs.settings.step_cost ? gs_charge_for(gs.settings.step_cost)
                                                                   : cost_of(event));
    if (timing && (gs_runs_apart() || (gs_is_profiled() && !gs.settings.step_cost)))
        gs_measure_step();
    bool poll = gs_sched.io_happened || gs_sched.steps % POLL_INTERVAL == 0 ||
                atomic_load_explicit(&gs_sched.has_news, memory_order_relaxed);
    if (!poll && gs_clock.now < gs_sched.next_deadline)
        return;
    if (gs.channel->released)
        gs_run_freely();
    gs_sched_hooks.polls();
    gs_check_waits(poll);
}

/* A thread that goes round the same few places, and allocates nothing, is probably waiting for another. */
static void count_repeats(uint32_t place) {
    unsigned matches = 0;
    for (size_t i = 0; i < SPIN_PLACES; i++)
        matches += recent_places[i] == place;
    gs_sched.repeats = matches ? gs_sched.repeats + 1 : 0;
    if (!matches)
        recent_places[newest_place++ % SPIN_PLACES] = place;
}

/* Whether the default policy takes the turn from a thread that could go on. */
static bool must_give_way(const struct gs_moment *moment) {
    if (moment->event == GS_EV_YIELD || moment->event == GS_EV_SPIN || gs_sched.repeats >= SPIN_REPEATS)
        return true;
    uint64_t *last = &last_fair_turn[moment->rival->gated];
    if (gs_clock.now - moment->rival->since < GS_QUANTUM || gs_clock.now - *last < GS_QUANTUM)
        return false;
    *last = gs_clock.now;
    return true;
}

static void stall(struct gs_thread *self, uint64_t length) {
    struct gs_wait wait = {.kind = GS_WAIT_STALL, .deadline = gs_clock.now + length};
    GS_ASSERT(length <= gs.settings.max_stall - gs_sched.stalled);
    gs_sched.stalled += length;
    self->stalled_at = gs.channel->log_size;
    if (wait.deadline > gs_sched.stalled_until)
        gs_sched.stalled_until = wait.deadline;
    gs_enter_wait(self, &wait);
    gs_switch_to(self, await_any(), true);
}

static void remember_point(const struct gs_moment *moment) {
    struct gs_thread *self = moment->self;
    self->last_point = (struct gs_override){
        .thread = self->id, .event = moment->event, .count = moment->count, .site = moment->site};
    if (self->next_point)
        *self->next_point = self->last_point;
    self->next_point = NULL;
}

/* Offers the turn to the other processes, by the same rules as to other threads. */
static void mind_family(enum gs_event event) {
    bool spins = gs_sched.repeats >= SPIN_REPEATS;
    bool yields = event == GS_EV_YIELD || event == GS_EV_SPIN || spins;
    if (!gs_has_family() || (!yields && gs_clock.now < gs_member.due))
        return;
    if (spins && !gs_oldest_that_can_run())
        gs_sched.repeats = 0;
    gs_family_give_way(spins || event == GS_EV_SPIN);
}

void gs_point(struct gs_thread *self, enum gs_event event, const void *object, const void *caller) {
    int saved_errno = *self->error;
    /* The watchdog may have let the thread loose inside the very wrapper that calls us. */
    if (__builtin_expect(self->state == GS_LOOSE, 0))
        gs_rejoin(self);
    GS_ASSERT(self == gs_self && self->state == GS_RUNNING);
    gs_set_busy(self, true);
    GS_TELL_OBSERVER(pause);
    if (gs_member.seat && !gs_has_family_turn())
        gs_family_give_way(false);
    advance(event);
    if (gs_sched.locate)
        gs_sched.locate(self);
    if (gs_sched.sampling)
        gs_sched_hooks.sample(self);
    if (event == GS_EV_YIELD || event == GS_EV_SLEEP || event == GS_EV_SPIN)
        gs_sched_hooks.idles(self);

    struct gs_moment moment;
    describe(&moment, self, event, caller);
    GS_TELL_OBSERVER(pass_point, &moment);
    moment.object = self->next_object = object;
    moment.hint = gs_sched.hint;
    gs_sched.hint = GS_NO_HINT;
    count_repeats(moment.place);
    self->place = moment.place;
    self->spot = moment.spot;
    if (gs.plan.file_log || gs_member.calibrates)
        remember_point(&moment);
    self->retries = 0;
    self->reentered = false;
    struct gs_thread *owed = gs_sched.owed;
    gs_sched.owed = NULL;

    if (!gs_can_run(self)) {
        if (gs.settings.trace)
            gs_trace(self, GS_MARK_BLOCKED, NULL, GS_WAIT_GIL);
        gs_make_runnable(self);
        gs_sched_hooks.blocks(self);
        gs_pass_turn(self, true);
    } else if (!gs_is_in_loader(self)) {
        /* A thread inside the dynamic loader is not preempted, because other threads wait for the loader's
         * lock without passing a wrapper. */
        bool frequent = event == GS_EV_TICK || event == GS_EV_EDGE;
        if (gs.settings.trace && (!frequent || moment.count % TRACE_SAMPLING == 1))
            gs_trace_moment(&moment, event, object, 0);
        bool is_owed = owed && owed->state == GS_RUNNABLE && gs_can_run(owed);
        moment.rival = is_owed ? owed : gs_oldest_that_can_run();
        moment.obligatory = is_owed || (moment.rival && must_give_way(&moment));
        moment.standard = moment.obligatory ? moment.rival : self;
        struct gs_choice choice = gs_decide(&moment);
        GS_ASSERT(choice.stall || gs_can_run(choice.next));
        if (choice.stall) {
            stall(self, choice.stall);
        } else if (choice.next != self) {
            gs_make_runnable(self);
            gs_switch_to(self, choice.next, true);
        }
    }
    if (gs_member.seat)
        mind_family(event);
    GS_TELL_OBSERVER(resume, self);
    gs_set_busy(self, false);
    *self->error = saved_errno;
    gs_run_deferred(self);
}

/* This is no point: the thread keeps its Python position, whose frames may be half made here. */
void gs_stop_here(struct gs_thread *self) {
    gs_set_busy(self, true);
    GS_TELL_OBSERVER(pause);
    self->is_at_stop = true;
    uint64_t length = gs_decide_stop(self);
    self->stop.argument = 0;
    if (length) {
        advance(GS_EV_EDGE);
        stall(self, length);
    }
    self->is_at_stop = false;
    GS_TELL_OBSERVER(resume, self);
    gs_set_busy(self, false);
}

void gs_sched_end_thread(struct gs_thread *self) {
    gs_set_busy(self, true);
    GS_TELL_OBSERVER(pause);
    gs_holds_orphan(self);
    gs_wake(self, INT32_MAX);
    self->state = GS_UNUSED;
    gs_sched.io_happened = true;
    struct gs_thread *next = gs_thread_count > 1 ? choose_successor(self) : NULL;
    stack_t no_stack = {.ss_flags = SS_DISABLE};
    gs_syscall(SYS_sigaltstack, &no_stack);
    gs_thread_announce_end(self);
    gs_thread_free(self);
    gs_self = NULL;
    if (next)
        gs_switch_to(self, next, false);
}

void gs_sched_settle(struct gs_thread *self) {
    uint64_t last_step = gs_sched.steps + SETTLE_STEPS, last_spin = gs.channel->tally.spins + SETTLE_SPINS;
    while (gs_sched.steps < last_step && gs.channel->tally.spins < last_spin && gs_oldest_that_can_run())
        gs_point(self, GS_EV_YIELD, NULL, NULL);
}

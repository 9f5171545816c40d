/* The supervisor sends GS_NUDGE_SIGNAL to a running thread that passes no point. The handler runs on that
 * thread, which still has the turn, so it may use the scheduler:
 *   - A futex wait that no wrapper saw (inside glibc, or inline as in libgomp) becomes an ordinary wait
 *     for the word to change. That is as repeatable as any other wait.
 *   - A loop whose registers repeat can go nowhere until another thread runs, so it yields. It is in the
 *     same state whenever the signal comes, so that is repeatable too.
 *   - Any other sleep, and a very long computation, lets the thread loose. That is not, and we warn.
 *   - A timer that is due in the meantime goes off, since time passes in a sleep or a computation too.
 *
 * The handler runs on the signal stack, because a small or segmented stack has no room for it. */

#include "runtime/sched/sched.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>

#define SAMPLES 16
#define SAMPLE_GAP (200 * GS_MICROSECOND) /* of processor time: it must have run between two samples */
#define REPEATS_OF_A_SPIN 2
#define TIGHT_LOOP_BYTES 128
#define TIGHT_LOOP_LIMIT (100 * GS_MILLISECOND)
#define COMPUTATION_LIMIT (2 * GS_SECOND)
/* After it, other processes go on beside a computation. They may mean to end it at a timeout. */
#define LONGEST_TURN_WITHOUT_POINT GS_SECOND
#define REAL_TIME_LIMIT (10 * GS_MILLISECOND)     /* replaces both where a run cannot repeat exactly anyway */
#define SHORTEST_TIMED_STEP (50 * GS_MILLISECOND) /* No timer goes off in a shorter one, so those repeat. */

static struct {
    const struct gs_thread *thread;
    uint64_t step, first_time, last_time, timer_time;
    uintptr_t lowest_pc, highest_pc;
    uint64_t hashes[SAMPLES];
    unsigned count, repeats;
} watch;

static bool word_has_changed(const struct gs_wait *wait) {
    return *(const volatile int *)wait->object != (int)wait->detail[0];
}

static void pass_time_to(struct gs_thread *self, uint64_t moment) {
    gs.channel->tally.outside = true;
    gs_set_busy(self, true);
    gs_clock_skip(moment > gs_clock.now ? moment - gs_clock.now : 0);
    gs_check_waits(true);
    gs_set_busy(self, false);
}

/* With no other thread to do the idling, the sleeper keeps the turn, and asks for a nudge when its timer is
 * due. */
static void sleep_with_turn(struct gs_thread *self) {
    static uint64_t step = GS_FOREVER, due;
    bool fresh = step != gs_sched.steps, rings = !fresh && gs_clock.alarm && gs_real_time() >= due;
    if (rings)
        pass_time_to(self, gs_clock.alarm);
    if (fresh || rings)
        due = gs_real_time() + (gs_clock.alarm > gs_clock.now ? gs_clock.alarm - gs_clock.now : 0);
    step = gs_sched.steps;
    atomic_compare_exchange_strong(&gs.process->nudge_at, &(uint64_t){0}, gs_clock.alarm ? due : 0);
}

static void attend_to_sleep(struct gs_thread *self, const struct gs_interrupted_call *call) {
    long operation = call->arguments[1] & FUTEX_CMD_MASK;
    gs.process->nudge_at = 0;
    if (call->number == SYS_futex && (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET) &&
        !call->arguments[3] && (call->arguments[1] & FUTEX_PRIVATE_FLAG)) {
        struct gs_wait wait = {.kind = GS_WAIT_FUTEX,
                               .object = (void *)call->arguments[0],
                               .is_over = word_has_changed,
                               .detail = {call->arguments[2]}};
        if (wait.object == gs_sched.loader_lock)
            wait.kind = GS_WAIT_LOADER;
        gs.channel->tally.hidden_waits++;
        gs_show_progress();
        while (!word_has_changed(&wait))
            gs_block(self, &wait);
    } else if (gs_contended() || gs_thread_count > 1) {
        if (gs_thread_count > 1)
            gs_warn(
                GS_WARN_UNCONTROLLED,
                "a thread slept in system call %ld where gilstress cannot control it; the others went on, "
                "and such a run may not repeat exactly",
                call->number);
        if (!gs_let_loose(self, false))
            sleep_with_turn(self);
    }
}

static void give_way(struct gs_thread *self, bool all_spin) {
    bool is_alone =
        gs_member.seat ? !gs_has_family() && !gs.channel->family.has_outsiders : !gs_has_relatives();
    if ((all_spin || TAILQ_EMPTY(&gs_sched.runnable)) && gs_sched.next_deadline != GS_FOREVER && is_alone)
        gs_clock_skip(gs_sched.next_deadline > gs_clock.now ? gs_sched.next_deadline - gs_clock.now : 0);
    gs_sched.io_happened = true;
    gs.channel->tally.spins++;
    gs_point(self, GS_EV_SPIN, NULL, NULL);
}

/* Returns true if the thread holds the gate and has only now been told to pass points. */
static bool will_pass_points(const struct gs_thread *self) {
    return gs_sched.gate_holder == self && gs_sched.gate_stuck && gs_sched.gate_stuck();
}

/* Whether every thread that can run has had a turn in vain, with no other step in between. Only time can then
 * bring a change, and at the cost of a step it would take millions of spins to pass a stall. */
static bool all_spin_in_vain(struct gs_thread *self) {
    static uint64_t first_step, next_step; /* of the current series of such turns */
    if (gs_sched.steps != next_step)
        first_step = gs_sched.steps;
    next_step = gs_sched.steps + 1;
    self->spun_in_vain_until = next_step;
    const struct gs_thread *other;
    TAILQ_FOREACH(other, &gs_sched.runnable, in_queue)
    if (gs_can_run(other) && other->spun_in_vain_until <= first_step)
        return false;
    return !gs_sched.loose;
}

bool gs_yield_in_spin(struct gs_thread *self, bool in_vain) {
    if (will_pass_points(self))
        return false;
    give_way(self, in_vain && all_spin_in_vain(self));
    return true;
}

static void attend_to_computation(struct gs_thread *self, uint64_t time) {
    uint64_t length = time - watch.first_time, untimed = time - watch.timer_time;
    bool tight = watch.highest_pc - watch.lowest_pc <= TIGHT_LOOP_BYTES;
    bool others_wait = gs_thread_count > 1 && (gs_sched.runnable_ungated || !gs_sched.gate_holder ||
                                               gs_sched.next_deadline != GS_FOREVER);
    if (gs_clock.alarm && length > SHORTEST_TIMED_STEP && gs_clock.now + untimed >= gs_clock.alarm) {
        watch.timer_time = time;
        pass_time_to(self, gs_clock.alarm);
    } else if (others_wait && (gs.settings.real_time || gs.channel->released) && length > REAL_TIME_LIMIT) {
        gs_note(GS_NOTE_CONTROL_LOST,
                "Other threads went on beside long computations, in an order that was not ours to choose.");
        gs_clock_advance(0);
        gs_let_loose(self, true);
    } else if (others_wait && gs.running && watch.count > SAMPLES &&
               length > (tight ? TIGHT_LOOP_LIMIT : COMPUTATION_LIMIT)) {
        gs_warn(GS_WARN_UNCONTROLLED, "a thread computed or spun for long without a scheduling point; the "
                                      "others went on beside it, and such a run may not repeat exactly");
        gs_let_loose(self, true);
    } else if (gs_has_family() && length > LONGEST_TURN_WITHOUT_POINT) {
        gs_set_busy(self, true);
        gs_family_step_aside();
        gs_set_busy(self, false);
    }
}

static void attend_to_loop(struct gs_thread *self, const ucontext_t *signal_context) {
    struct timespec used;
    struct gs_context context;
    gs_syscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &used);
    gs_context_from_signal(&context, signal_context);
    uint64_t time = used.tv_sec * GS_SECOND + used.tv_nsec, hash = 0;
    uintptr_t pc = context.registers[GS_REGISTER_PC];
    if (gs_is_our_code(pc))
        return;
    if (watch.step != gs_sched.steps || watch.thread != self) {
        memset(&watch, 0, sizeof watch);
        watch.thread = self;
        watch.step = gs_sched.steps;
        watch.first_time = watch.timer_time = time;
        watch.lowest_pc = pc;
    } else if (time - watch.last_time < SAMPLE_GAP) {
        return;
    }
    watch.last_time = time;
    watch.lowest_pc = pc < watch.lowest_pc ? pc : watch.lowest_pc;
    watch.highest_pc = pc > watch.highest_pc ? pc : watch.highest_pc;
    for (size_t i = 0; i < GS_REGISTERS; i++)
        hash = gs_mix(hash, context.registers[i]);
    for (size_t i = 0; i < SAMPLES; i++)
        if (watch.hashes[i] == hash) {
            watch.repeats++;
            break;
        }
    watch.hashes[watch.count++ % SAMPLES] = hash;

    if (will_pass_points(self))
        return;
    gs_sched_hooks.keeps_running(signal_context);
    if (watch.repeats >= REPEATS_OF_A_SPIN && 2 * watch.repeats >= watch.count - 1)
        give_way(self, false);
    else
        attend_to_computation(self, time);
}

void gs_on_nudge(int signal, siginfo_t *info, void *context) {
    (void)signal;
    /* Nudges that queued up are dropped before more are let in. Nested, they would overflow the signal stack.
     */
    uint64_t nudge = 1ull << (GS_NUDGE_SIGNAL - 1);
    while (gs_syscall(SYS_rt_sigtimedwait, &nudge, NULL, &(struct timespec){0}, sizeof nudge) > 0)
        continue;
    gs_syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &nudge, NULL, sizeof nudge);
    int saved_errno = errno;
    struct gs_interrupted_call call;
    uintptr_t value = info->si_code == SI_QUEUE ? (uintptr_t)info->si_value.sival_ptr : 0;
    long number = (long)(uint16_t)value - 1;
    bool asleep = number >= 0 && value == GS_NUDGE_VALUE(gs.process->steps, number) &&
                  gs_restart_system_call(context, number, gs.process->sleep, &call);
    struct gs_thread *self = gs_self;
    if (self && !gs_sched_hooks.answer_request(self, context) && !self->busy && !self->nudged &&
        self->state == GS_RUNNING) {
        self->nudged = context;
        self->signalled = asleep ? GS_NOT_SIGNALLED : self->signalled;
        if (asleep)
            attend_to_sleep(self, &call);
        else if (gs_contended())
            attend_to_loop(self, context);
        /* The program's own signal would have broken into the call, had we not been there first. */
        if (asleep && self->signalled > (call.restarts ? GS_SIGNALLED_RESTART : GS_NOT_SIGNALLED))
            gs_interrupt_system_call(context);
        self->nudged = NULL;
    }
    errno = saved_errno;
}

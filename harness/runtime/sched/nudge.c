/* The supervisor sends GS_NUDGE_SIGNAL to a running thread that passes no point. The handler runs on that
 * thread, which still has the turn, so it may use the scheduler:
 *   - A futex wait that no wrapper saw (inside glibc, or inline as in libgomp) becomes an ordinary wait
 *     for the word to change. That is as repeatable as any other wait.
 *   - A loop whose registers repeat can go nowhere until another thread runs, so it yields. It is in the
 *     same state whenever the signal comes, so that is repeatable too.
 *   - Any other sleep, and a very long computation, lets the thread loose. That is not, and we warn. */
#include "runtime/detect/detect.h"
#include "runtime/intercept/intercept.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>

#define SAMPLES 16
#define SAMPLE_GAP (200 * GS_MICROSECOND) /* of processor time: it must have run between two samples */
#define REPEATS_OF_A_SPIN 2
#define TIGHT_LOOP_BYTES 128
#define TIGHT_LOOP_LIMIT (100 * GS_MILLISECOND)
#define COMPUTATION_LIMIT (2 * GS_SECOND)

static struct {
    const struct gs_thread *thread;
    uint64_t step, first_time, last_time;
    uintptr_t lowest_pc, highest_pc;
    uint64_t hashes[SAMPLES];
    unsigned count, repeats;
} watch;

static bool word_has_changed(const struct gs_wait *wait) {
    return *(const volatile int *)wait->object != (int)wait->detail[0];
}

static void attend_to_sleep(struct gs_thread *self, const struct gs_interrupted_call *call) {
    long operation = call->arguments[1] & FUTEX_CMD_MASK;
    if (call->number == SYS_futex && (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET) &&
        !call->arguments[3] && (call->arguments[1] & FUTEX_PRIVATE_FLAG)) {
        struct gs_wait wait = {.kind = GS_WAIT_FUTEX,
                               .object = (void *)call->arguments[0],
                               .is_over = word_has_changed,
                               .detail = {call->arguments[2]}};
        if (gs_is_loader_lock(wait.object))
            wait.kind = GS_WAIT_LOADER;
        gs.channel->tally.hidden_waits++;
        gs_show_progress();
        while (!word_has_changed(&wait))
            gs_block(self, &wait);
    } else if (gs_contended() || gs_thread_count > 1) {
        gs_warn(GS_WARN_UNCONTROLLED,
                "a thread slept in system call %ld where gilstress cannot control it; the others went on, "
                "and such a run may not repeat exactly",
                call->number);
        gs_sched_let_loose(self);
    }
}

static void give_way(struct gs_thread *self) {
    if (TAILQ_EMPTY(&gs_sched.runnable) && gs_sched.next_deadline != GS_FOREVER && !gs_has_relatives())
        gs_clock_skip(gs_sched.next_deadline > gs_clock.now ? gs_sched.next_deadline - gs_clock.now : 0);
    gs_sched.io_happened = true;
    gs.channel->tally.spins++;
    gs_point(self, GS_EV_SPIN, NULL, NULL);
}

static void attend_to_loop(struct gs_thread *self, const ucontext_t *signal_context) {
    struct timespec used;
    struct gs_context context;
    gs_syscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &used);
    gs_context_from_signal(&context, signal_context);
    uint64_t time = used.tv_sec * GS_SECOND + used.tv_nsec, hash = 0;
    uintptr_t pc = context.registers[GS_REGISTER_PC];
    /* Nudges that queued up while the thread had no processor interrupt each other, always with the same
     * registers. */
    if (gs_is_our_code(pc))
        return;
    if (watch.step != gs_sched.steps || watch.thread != self) {
        memset(&watch, 0, sizeof watch);
        watch.thread = self;
        watch.step = gs_sched.steps;
        watch.first_time = time;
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

    bool tight = watch.highest_pc - watch.lowest_pc <= TIGHT_LOOP_BYTES;
    if (gs_sched.gate_holder == self && gs_sched.gate_stuck && gs_sched.gate_stuck())
        return;
    if (watch.repeats >= REPEATS_OF_A_SPIN && 2 * watch.repeats >= watch.count - 1) {
        give_way(self);
    } else if (watch.count > SAMPLES &&
               time - watch.first_time > (tight ? TIGHT_LOOP_LIMIT : COMPUTATION_LIMIT) && gs.running &&
               (gs_sched.runnable_ungated || !gs_sched.gate_holder || gs_sched.next_deadline != GS_FOREVER)) {
        gs_warn(GS_WARN_UNCONTROLLED, "a thread computed or spun for long without a scheduling point; the "
                                      "others went on beside it, and such a run may not repeat exactly");
        gs_sched_let_loose(self);
    }
}

void gs_on_nudge(int signal, siginfo_t *info, void *context) {
    (void)signal;
    int saved_errno = errno;
    struct gs_interrupted_call call;
    uintptr_t value = info->si_code == SI_QUEUE ? (uintptr_t)info->si_value.sival_ptr : 0;
    long number = (long)(uint16_t)value - 1;
    bool asleep = number >= 0 && value == GS_NUDGE_VALUE(gs.process->steps, number) &&
                  gs_restart_system_call(context, number, &call);
    struct gs_thread *self = gs_self;
    if (self && !gs_answer_capture(self, context) && !self->busy && self->state == GS_RUNNING &&
        !gs.settings.chaos) {
        if (asleep)
            attend_to_sleep(self, &call);
        else if (gs_contended())
            attend_to_loop(self, context);
    }
    errno = saved_errno;
}

/* Most of a short run's time goes into copying the pages that it writes to, and into throwing them away. So a
 * run may borrow the memory of the lender, which is a fork of the template that outlives it.
 *
 * The run is still a new process, and a child of the template. It has its own threads, descriptors, signal
 * handlers and timers, and the kernel disposes of those at its end. Only the memory stays, which the lender
 * restores before it starts the next run.
 *
 * The template saves its registers, counts up the channel's `loans`, and waits for a child. The lender
 * restores its memory, and starts a run that goes on from those registers as if it had been forked. If the
 * lender cannot do that, it ends, and the template forks the run. */
#include "runtime/snapshot/restore.h"
#include "runtime/snapshot/snapshot.h"

#include <errno.h>
#include <linux/futex.h>
#include <linux/rseq.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define RESTORER_ADDRESS 0x248000000000ull /* far from where the program's own mappings go */
/* A lender that ends before it has served so many runs was a loss. The pause before the next one doubles. */
#define RUNS_THAT_PAY 4
#define FIRST_RSEQ_SIZE 32 /* glibc registers no less, though it may report less */

/* The template writes these, and so a run finds them in its restored memory. */
static struct gs_context fork_point;
static stack_t signal_stack;
static uint32_t loans_at_birth;
static bool has_sequences;

static uint64_t runs_served, next_pause, runs_to_pause;

/* The kernel writes to a thread's record of restartable sequences, and only one process may own that. */
static bool register_sequences(int flags) {
    size_t size = __rseq_size > FIRST_RSEQ_SIZE ? __rseq_size : FIRST_RSEQ_SIZE;
    return gs_syscall(SYS_rseq, gs_restartable_sequences(), size, flags, gs_rseq_signature) == 0;
}

static int begin_run(void *unused) {
    (void)unused;
    if (has_sequences)
        register_sequences(0);
    gs_syscall(SYS_sigaltstack, &signal_stack);
    gs_context_resume(&fork_point);
}

/* All signals are blocked. While a run is alive, the lender touches nothing but its own stack and the
 * channel.
 */
static int lend(void *data) {
    struct gs_restorer *restorer = data;
    struct gs_channel *channel = gs.channel;
    int *tid = gs_thread_tid(gs_self);
    if ((has_sequences && !register_sequences(RSEQ_FLAG_UNREGISTER)) || !gs_note_memory(restorer))
        gs_exit_now(0);
    gs_syscall(SYS_madvise, restorer, sizeof *restorer, MADV_DONTFORK);
    for (uint32_t served = loans_at_birth;; served++) {
        while (channel->loans == served)
            gs_syscall(SYS_futex, &channel->loans, FUTEX_WAIT, served);
        if (!channel->lender || !gs_restore_memory(restorer) ||
            clone(begin_run, restorer->stacks[1] + GS_LENDER_STACK_SIZE,
                  CLONE_VM | CLONE_PARENT | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID, NULL, NULL, NULL,
                  tid) < 0)
            gs_exit_now(0);
    }
}

static void start_lender(void) {
    struct gs_restorer *restorer = gs_try_reserve(RESTORER_ADDRESS, sizeof *restorer, PROT_READ | PROT_WRITE);
    const struct rseq *sequences = gs_restartable_sequences();
    runs_served = 0;
    if (!restorer)
        return;
    restorer->template = (int)gs_syscall(SYS_getpid);
    restorer->page = getpagesize();
    loans_at_birth = gs.channel->loans;
    has_sequences = sequences && (int32_t)sequences->cpu_id >= 0;
    gs_syscall(SYS_sigaltstack, NULL, &signal_stack);
    /* With no exit signal, neither it nor its runs are among the children that a plain wait sees. */
    int pid = clone(lend, restorer->stacks[0] + GS_LENDER_STACK_SIZE, 0, restorer);
    gs_syscall(SYS_munmap, restorer, sizeof *restorer);
    gs.channel->lender = pid > 0 ? pid : 0;
    /* Yama lets a process read its parent's memory only with this leave. */
    gs_syscall(SYS_prctl, PR_SET_PTRACER, gs.channel->lender);
}

static void note_loss_of_lender(void) {
    gs.channel->lender = 0;
    runs_to_pause = next_pause = runs_served < RUNS_THAT_PAY ? 2 * next_pause + RUNS_THAT_PAY : 0;
}

static void wake_lender(void) {
    gs.channel->loans++;
    gs_syscall(SYS_futex, &gs.channel->loans, FUTEX_WAKE, 1);
}

/* It is not killed, since the program may have forbidden itself to send signals. */
void gs_dismiss_lender(void) {
    int lender = gs.channel->lender;
    if (!lender)
        return;
    note_loss_of_lender();
    wake_lender();
    gs_syscall(SYS_wait4, lender, NULL, __WCLONE);
}

/* Returns false if the lender has ended without starting the run. */
static bool await_run(int *status) {
    for (long pid; (pid = gs_syscall(SYS_wait4, -1, status, __WCLONE)) != -ECHILD;)
        if (pid == gs.channel->lender)
            note_loss_of_lender();
        else if (pid > 0)
            return true;
    return false;
}

enum gs_loan gs_run_in_lent_memory(int *status) {
    if (runs_to_pause) {
        runs_to_pause--;
        return GS_NOT_LENT;
    }
    if (!gs.channel->lender)
        start_lender();
    if (!gs.channel->lender) {
        note_loss_of_lender();
        return GS_NOT_LENT;
    }
    if (gs_context_save(&fork_point))
        return GS_IN_THE_RUN;
    wake_lender();
    if (!await_run(status))
        return GS_NOT_LENT;
    runs_served++;
    /* A run that fails may have written anywhere. */
    if (*status || gs.channel->failed)
        gs_dismiss_lender();
    return GS_RUN_IS_OVER;
}

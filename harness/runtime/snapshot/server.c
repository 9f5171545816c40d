#include "runtime/cpython/python.h"
#include "runtime/observe/observe.h"
#include "runtime/sched/decide.h"
#include "runtime/snapshot/snapshot.h"

#include <errno.h>
#include <linux/futex.h>
#include <malloc.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

void gs_begin_run(void) {
    gs.plan = gs.channel->plan;
    /* These two change once run 1 has measured them. */
    gs.settings.step_cost = gs.channel->settings.step_cost;
    gs.settings.reading_cost = gs.channel->settings.reading_cost;
    gs.plan.calibrate &= !gs.is_child;
    gs.running = true;
    gs.channel->started = true;
    gs.process->pid = gs_syscall(SYS_getpid);
    gs_log_begin_run();
    gs_sched_begin_run();
    gs_decide_begin_run();
    gs_observe_begin_run();
    gs_python_begin_run();
    gs_set_phase(GS_PHASE_RUN);
    gs_reach_milestone(GS_AT_START);
}

void gs_perturb_malloc(void) {
    if (!getenv("MALLOC_PERTURB_"))
        mallopt(M_PERTURB, GS_PERTURB_BYTE);
}

static void kill_child(int pid, void *own_pid) {
    char path[32], status[512];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    gs_read_file(path, status, sizeof status);
    const char *after_name = strrchr(status, ')');
    if (after_name && atoi(after_name + 4) == *(int *)own_pid && pid != gs.channel->lender)
        gs_syscall(SYS_kill, pid, SIGKILL);
}

/* Kills the processes that a run has left behind. They become children of the template, which is a subreaper,
 * and so do their own children when they die. */
static void end_leftovers(void) {
    int own_pid = gs_syscall(SYS_getpid);
    for (long found; (found = gs_syscall(SYS_wait4, -1, NULL, WNOHANG)) != -ECHILD;)
        if (found == 0) {
            gs_for_each_number("/proc", kill_child, &own_pid);
            gs_syscall(SYS_wait4, -1, NULL, 0);
        }
}

/* Returns false if the supervisor wants no run from this snapshot, but that set-up goes on to the next. */
static bool await_start(void) {
    gs_set_state(GS_READY);
    while (gs.channel->state != GS_START && gs.channel->state != GS_SETTING_UP)
        gs_syscall(SYS_futex, &gs.channel->state, FUTEX_WAIT, GS_READY);
    return gs.channel->state == GS_START;
}

/* Returns true in the run, and false in the template once the run is over. */
static bool fork_run(struct gs_thread *self, int *status) {
    /* With no exit signal, the program's own handling of SIGCHLD cannot take the status from us. */
    long pid = gs_raw_fork(CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID, gs_thread_tid(self));
    if (pid < 0)
        gs_refuse(125, "cannot fork a run: error %ld", -pid);
    while (pid && gs_syscall(SYS_wait4, pid, status, __WALL) == -EINTR)
        continue;
    return pid == 0;
}

/* Forks a run each time that the supervisor asks. Returns true in a run, and false in the template once its
 * set-up is to go on. A run that is to stop at a checkpoint is not forked. It makes the system call itself,
 * because libc's fork() would run the program's fork handlers and forget the other threads. */
static bool serve(struct gs_thread *self) {
    static bool has_served;
    uint64_t all = ~0ull, mask;
    int tid = *gs_thread_tid(self);
    struct gs_socket_summary sockets = gs.channel->sockets.summary;
    gs_prepare_revival();
    if (!has_served) {
        gs_observe_prepare_forks();
        gs_spins_prepare_forks();
    }
    has_served = true;
    gs_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof all);
    gs_syscall(SYS_prctl, PR_SET_CHILD_SUBREAPER, 1);
    for (;;) {
        bool starts = await_start();
        gs_rewind_files();
        gs.channel->sockets.summary = sockets;
        if (!starts || gs.channel->plan.checkpoint.count) {
            gs_dismiss_lender();
            gs_syscall(SYS_prctl, PR_SET_CHILD_SUBREAPER, 0);
            gs_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
            return starts;
        }
        int status = 0;
        enum gs_loan loan = gs.channel->may_borrow ? gs_run_in_lent_memory(&status) : GS_NOT_LENT;
        if (loan == GS_IN_THE_RUN || (loan == GS_NOT_LENT && fork_run(self, &status)))
            break;
        gs.channel->tally.borrowed = loan == GS_RUN_IS_OVER;
        end_leftovers();
        gs.channel->run_status = status;
        const char *changed = gs_which_file_changed();
        if (changed)
            snprintf(gs.channel->why_cold, sizeof gs.channel->why_cold, "%s", changed);
        gs.channel->is_spent = changed != NULL;
    }
    *gs.not_forked = 1;
    gs_renew_pairs();
    gs_renew_event_descriptors();
    gs_mark_dormant(tid);
    gs_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
    return true;
}

void gs_snapshot(void) {
    struct gs_thread *self = gs_known();
    if (!self || gs.running || gs.is_child)
        return;
    gs.settings.snapshot = GS_SNAPSHOT_WHEN_ASKED;
    /* A late snapshot keeps the garbage, because the program's bug may need what it made before its first
     * thread. */
    if (!gs.settings.late)
        gs_python_collect_garbage(self);
    if (gs_controlled())
        gs_sched_settle(self);

    gs_set_busy(self, true);
    gs_perturb_malloc();
    gs_forget_ended_children();
    const char *obstacle = gs.settings.cold   ? ""
                           : gs.settings.late ? gs_why_not_forkable()
                                              : gs_begin_watching_files();
    if (obstacle)
        snprintf(gs.channel->why_cold, sizeof gs.channel->why_cold, "%s", obstacle);
    if (obstacle ? await_start() : serve(self))
        gs_begin_run();
    gs_set_busy(self, false);
}

void gs_checkpoint(struct gs_thread *self) {
    if (gs_why_not_forkable())
        return;
    struct gs_tally tally = gs.channel->tally;
    gs.channel->run_status = 0;
    serve(self);
    gs.plan = gs.channel->plan;
    gs.channel->tally = tally;
    gs.process->pid = gs_syscall(SYS_getpid);
    gs_sched_show_state();
    gs_decide_begin_run();
    gs_observe_begin_run();
    gs_reach_milestone(GS_AT_START);
}

void gs_snapshot_if_automatic(void) {
    if (gs.settings.snapshot == GS_SNAPSHOT_AUTOMATIC)
        gs_snapshot();
}

GS_EXPORT void gilstress_snapshot(void) {
    gs_snapshot();
}

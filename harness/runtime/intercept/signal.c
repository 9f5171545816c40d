/* Signals. The program's handlers run behind a trampoline, which tells the scheduler that a parked thread's
 * wait was interrupted. A fatal signal that the program leaves at its default goes to the crash detector.
 * The program sees only its own dispositions, and cannot block the nudge. */
#include "runtime/detect/detect.h"
#include "runtime/intercept/intercept.h"
#include "runtime/snapshot/snapshot.h"

#include <errno.h>
#include <unistd.h>

#define DELIVERY_PATIENCE (20 * GS_MILLISECOND)

static struct sigaction programs[NSIG];
static _Atomic unsigned delivered;
static bool installed;

static bool is_fatal(int signal) {
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
           signal == SIGABRT || signal == SIGTRAP || signal == SIGSYS;
}

static bool has_handler(int signal) {
    return programs[signal].sa_handler != SIG_DFL && programs[signal].sa_handler != SIG_IGN;
}

int gs_real_sigaction(int signal, const struct sigaction *action, struct sigaction *old) {
    return GS_REAL(sigaction)(signal, action, old);
}

static void gs_run_handler(int signal, siginfo_t *info, void *context) {
    if (is_fatal(signal))
        gs_note_fault(signal, info, context);
    struct sigaction action = programs[signal];
    if (action.sa_flags & SA_RESETHAND)
        sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(signal, info, context);
    else if (has_handler(signal) || (action.sa_flags & SA_RESETHAND))
        action.sa_handler(signal);
    if (is_fatal(signal))
        gs_fault_handler_returned(signal, info, context);
    if (gs_self) {
        gs_self->signalled = action.sa_flags & SA_RESTART ? GS_SIGNALLED_RESTART : GS_SIGNALLED;
        gs_sched.poked = true;
    }
    delivered++;
}

static int install(int signal, const struct sigaction *wanted) {
    struct sigaction action = *wanted;
    sigdelset(&action.sa_mask, GS_NUDGE_SIGNAL);
    if (wanted->sa_handler == SIG_DFL && is_fatal(signal)) {
        action =
            (struct sigaction){.sa_sigaction = gs_on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    } else if (wanted->sa_handler != SIG_DFL && wanted->sa_handler != SIG_IGN) {
        action.sa_sigaction = gs_run_handler;
        action.sa_flags = (action.sa_flags | SA_SIGINFO) & ~SA_RESETHAND;
    }
    return gs_real_sigaction(signal, &action, NULL);
}

void gs_signals_init(void) {
    for (int signal = 1; signal < NSIG; signal++)
        if (gs_real_sigaction(signal, NULL, &programs[signal]) == 0 &&
            (is_fatal(signal) || has_handler(signal)))
            install(signal, &programs[signal]);
    struct sigaction nudge = {.sa_sigaction = gs_on_nudge, .sa_flags = SA_SIGINFO | SA_RESTART | SA_NODEFER};
    gs_real_sigaction(GS_NUDGE_SIGNAL, &nudge, NULL);
    installed = true;
}

GS_EXPORT int sigaction(int signal, const struct sigaction *action, struct sigaction *old) {
    if (!installed || signal <= 0 || signal >= NSIG || gs_real_sigaction(signal, NULL, NULL) != 0)
        return gs_real_sigaction(signal, action, old);
    struct sigaction before = programs[signal];
    if (action)
        programs[signal] = *action;
    if (action && signal != GS_NUDGE_SIGNAL && install(signal, action) != 0) {
        programs[signal] = before;
        return -1;
    }
    if (old)
        *old = before;
    return 0;
}

static sighandler_t set_handler(int number, sighandler_t handler, int flags) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, old;
    return sigaction(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

GS_EXPORT sighandler_t signal(int number, sighandler_t handler) {
    return set_handler(number, handler, SA_RESTART);
}

/* What signal() is under a strict -std. */
GS_EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler) {
    return set_handler(number, handler, SA_RESETHAND | SA_NODEFER);
}

GS_EXPORT int pthread_sigmask(int how, const sigset_t *set, sigset_t *old) {
    sigset_t allowed;
    if (set && installed && how != SIG_UNBLOCK) {
        allowed = *set;
        sigdelset(&allowed, GS_NUDGE_SIGNAL);
        set = &allowed;
    }
    return GS_REAL(pthread_sigmask)(how, set, old);
}

GS_EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *old) {
    int error = pthread_sigmask(how, set, old);
    if (error)
        errno = error;
    return error ? -1 : 0;
}

/* Capturing a failure takes more room than faulthandler or Rust set aside, so a smaller stack leaves ours. */
GS_EXPORT int sigaltstack(const stack_t *stack, stack_t *old) {
    bool too_small =
        gs_self && stack && ((stack->ss_flags & SS_DISABLE) || stack->ss_size < GS_SIGNAL_STACK_SIZE);
    return GS_REAL(sigaltstack)(too_small ? NULL : stack, old);
}

/* A handler that runs on a parked thread must be done before the next step, or runs would differ. */
static void await_delivery(int signal, unsigned before) {
    uint64_t start = gs_real_time();
    while (signal > 0 && has_handler(signal) && delivered == before && gs_thread_count > 1 &&
           gs_real_time() - start < DELIVERY_PATIENCE)
        gs_syscall(SYS_sched_yield);
    gs_sched.io_happened = true;
}

void gs_signal_own_process(int signal) {
    FOR_EACH_THREAD (thread)
        if (thread->dormant)
            gs_revive(thread); /* it may be the only one that takes the signal */
    unsigned before = delivered;
    gs_syscall(SYS_kill, gs.process->pid, signal);
    await_delivery(signal, before);
}

GS_EXPORT int kill(pid_t pid, int signal) {
    struct gs_thread *self = gs_controlled();
    if (!self || pid != gs.process->pid || signal <= 0 || signal >= NSIG)
        return GS_REAL(kill)(pid, signal);
    gs_point(self, GS_EV_NOTIFY, NULL, GS_CALLER);
    gs_set_busy(self, true);
    gs_signal_own_process(signal);
    gs_set_busy(self, false);
    return 0;
}

GS_EXPORT int pthread_kill(pthread_t handle, int signal) {
    struct gs_thread *self = gs_controlled();
    if (self)
        gs_point(self, GS_EV_NOTIFY, NULL, GS_CALLER);
    struct gs_thread *target = self ? gs_thread_by_handle(handle) : NULL;
    if (target && target->dormant)
        gs_revive(target);
    unsigned before = delivered;
    int error = GS_REAL_VERSION(pthread_kill, "GLIBC_2.34")(handle, signal);
    if (target && !error) {
        gs_set_busy(self, true);
        await_delivery(signal, before);
        gs_set_busy(self, false);
    }
    return error;
}

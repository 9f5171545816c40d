/* Signals. The program's handlers run behind a trampoline, which tells the scheduler that a parked thread's
 * wait was interrupted. A fatal signal that the program leaves at its default goes to the crash detector.
 * The program sees only its own dispositions, and cannot block the nudge or the signal of a breakpoint. */
#include "runtime/intercept/file_log.h"

#include <errno.h>
#include <unistd.h>

#define DELIVERY_PATIENCE (20 * GS_MILLISECOND) /* real time; bounded, since the signal may be blocked */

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

/* A handler may have interrupted a wait or a point, to which it will now never return. */
static void leave_handler_for_good(struct gs_thread *self) {
    self->handler_frame = 0;
    self->wants_turn_back = self->parked;
    gs_sched.has_news = true;
    delivered++;
    gs_abandon_wait(self);
}

void gs_before_exit(void) {
    if (gs_self && gs_self->handler_frame)
        leave_handler_for_good(gs_self);
}

struct handler_call {
    struct gs_thread *self; /* NULL unless the handler runs on top of the runtime's own code */
    bool was_busy, returned;
};

static void end_handler_call(const struct handler_call *call) {
    if (!call->self || !call->self->handler_frame)
        return;
    if (!call->returned) {
        leave_handler_for_good(call->self);
        return;
    }
    call->self->handler_frame = 0;
    gs_set_busy(call->self, call->was_busy);
}

static bool interrupts_runtime(const struct gs_thread *self, const ucontext_t *signal_context) {
    struct gs_context context;
    gs_context_from_signal(&context, signal_context);
    return self->busy || gs_is_our_code(context.registers[GS_REGISTER_PC]);
}

/* A handler that interrupts the runtime's own code may find its tables half changed. So such a handler passes
 * no point, and its calls go straight to libc. end_handler_call() also runs if the handler throws or ends its
 * thread. */
static void call_handler(const struct sigaction *action, int signal, siginfo_t *info, void *context) {
    __attribute__((cleanup(end_handler_call))) struct handler_call call = {0};
    if (gs_self && !gs_self->handler_frame && gs_takes_turns() && interrupts_runtime(gs_self, context)) {
        call = (struct handler_call){gs_self, gs_set_busy(gs_self, true), false};
        gs_self->handler_frame = (uintptr_t)&call;
    }
    if (action->sa_flags & SA_SIGINFO)
        action->sa_sigaction(signal, info, context);
    else
        action->sa_handler(signal);
    call.returned = true;
}

bool gs_is_own_fault(int signal, const siginfo_t *info, ucontext_t *context) {
    return gs_intercept_hooks.is_own_trap(signal, info, context) ||
           (gs_observer && gs_observer->on_fault(signal, info, context));
}

static void gs_run_handler(int signal, siginfo_t *info, void *context) {
    if (is_fatal(signal) && gs_is_own_fault(signal, info, context))
        return;
    if (is_fatal(signal))
        gs_intercept_hooks.faults(signal, info, context);
    GS_TELL_OBSERVER(drop_stop);
    struct sigaction action = programs[signal];
    uint64_t steps = gs_sched.steps;
    bool controlled = gs_self && !gs_self->busy;
    if (action.sa_flags & SA_RESETHAND)
        sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    if (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN)
        call_handler(&action, signal, info, context);
    if (is_fatal(signal))
        gs_intercept_hooks.survives_fault(signal, info, context);
    if (gs_self) {
        gs_self->signalled = action.sa_flags & SA_RESTART ? GS_SIGNALLED_RESTART : GS_SIGNALLED;
        gs_self->reentered |= controlled && gs_sched.steps != steps;
        gs_sched.has_news = true;
    }
    delivered++;
}

/* A jump stays within the handler if its target lies between this frame and the handler's. */
static void before_jump(const jmp_buf buffer) {
    struct gs_thread *self = gs_self;
    if (!self)
        return;
    uintptr_t target = gs_stack_of_jump(buffer), here = (uintptr_t)__builtin_frame_address(0);
    if (self->handler_frame && (target < here || target > self->handler_frame))
        leave_handler_for_good(self);
    if (self->nudged && (target < here || target > (uintptr_t)self->nudged))
        self->nudged = NULL;
}

_Noreturn void __longjmp_chk(jmp_buf buffer, int value);

#define JUMP(function)                                   \
    GS_EXPORT void function(jmp_buf buffer, int value) { \
        before_jump(buffer);                             \
        GS_REAL(function)(buffer, value);                \
        __builtin_unreachable();                         \
    }
JUMP(longjmp)
JUMP(_longjmp)
JUMP(siglongjmp)
JUMP(__longjmp_chk)

/* The kernel ends a process in which a breakpoint raises a signal that is blocked or ignored. */
static void keep_ours_open(sigset_t *blocked) {
    sigdelset(blocked, GS_NUDGE_SIGNAL);
    sigdelset(blocked, GS_BREAKPOINT_SIGNAL);
}

static int install(int signal, const struct sigaction *wanted) {
    struct sigaction action = *wanted;
    keep_ours_open(&action.sa_mask);
    if ((wanted->sa_handler == SIG_DFL && is_fatal(signal)) ||
        (wanted->sa_handler == SIG_IGN && signal == GS_BREAKPOINT_SIGNAL)) {
        action = (struct sigaction){.sa_sigaction = gs_intercept_hooks.crashes,
                                    .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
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
    struct sigaction nudge = {.sa_sigaction = gs_on_nudge, .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    gs_real_sigaction(GS_NUDGE_SIGNAL, &nudge, NULL);
    installed = true;
}

/* Whether another process may race to send the signal before its handler is there. */
static bool is_sent_by_others(int signal) {
    return signal == SIGTERM || signal == SIGINT || signal == SIGHUP || signal == SIGUSR1 ||
           signal == SIGUSR2;
}

GS_EXPORT int sigaction(int signal, const struct sigaction *action, struct sigaction *old) {
    if (!installed || signal <= 0 || signal >= NSIG || gs_real_sigaction(signal, NULL, NULL) != 0)
        return gs_real_sigaction(signal, action, old);
    if (action && is_sent_by_others(signal))
        gs_file_point();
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
    GS_TELL_OBSERVER(drop_stop);
    if (set && installed && how != SIG_UNBLOCK) {
        allowed = *set;
        keep_ours_open(&allowed);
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

/* Capturing a failure takes more stack than faulthandler or Rust set aside. So a request for a smaller signal
 * stack than ours, or for none, is ignored. */
GS_EXPORT int sigaltstack(const stack_t *stack, stack_t *old) {
    bool too_small =
        gs_self && stack && ((stack->ss_flags & SS_DISABLE) || stack->ss_size < GS_SIGNAL_STACK_SIZE);
    return GS_REAL(sigaltstack)(too_small ? NULL : stack, old);
}

/* Waits until the signal's handler has run. If it ran on a parked thread while the sender went on, the step
 * at which it took effect would differ from run to run. */
static void await_delivery(int signal, unsigned before) {
    uint64_t start = gs_real_time();
    while (signal > 0 && has_handler(signal) && delivered == before && gs_thread_count > 1 &&
           gs_real_time() - start < DELIVERY_PATIENCE)
        gs_syscall(SYS_sched_yield);
    gs_sched.io_happened = true;
}

void gs_signal_by(int signal, void (*send)(void *data), void *data) {
    FOR_EACH_THREAD (thread)
        if (thread->dormant)
            gs_sched_hooks.revive(thread); /* it may be the only one that takes the signal */
    unsigned before = delivered;
    send(data);
    await_delivery(signal, before);
}

static void kill_own_process(void *signal) {
    gs_syscall(SYS_kill, gs.process->pid, *(int *)signal);
}

void gs_signal_own_process(int signal) {
    gs_signal_by(signal, kill_own_process, &signal);
}

GS_EXPORT int kill(pid_t pid, int signal) {
    struct gs_thread *self = gs_controlled();
    if (self && pid != gs.process->pid && gs_has_family())
        return gs_signal_others(pid, signal, GS_CALLER);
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
        gs_sched_hooks.revive(target);
    unsigned before = delivered;
    int error = GS_REAL_VERSION(pthread_kill, "GLIBC_2.34")(handle, signal);
    if (target && !error) {
        gs_set_busy(self, true);
        await_delivery(signal, before);
        gs_set_busy(self, false);
    }
    return error;
}

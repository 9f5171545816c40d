/* Fatal signals. A fault on poison, or without the GIL, gets the name of its cause. */
#include "runtime/cpython/python.h"
#include "runtime/detect/detect.h"
#include "runtime/intercept/intercept.h"

static GS_THREAD_LOCAL struct {
    siginfo_t info;
    ucontext_t context;
} last_fault;

void gs_note_fault(int signal, const siginfo_t *info, const ucontext_t *context) {
    if (signal == SIGSEGV || signal == SIGBUS)
        gs_escape_try();
    if (info->si_code > 0) {
        last_fault.info = *info;
        last_fault.context = *context;
    }
}

void gs_on_crash(int signal, siginfo_t *info, void *context) {
    gs_note_fault(signal, info, context);
    if (last_fault.info.si_signo == signal) {
        info = &last_fault.info;
        context = &last_fault.context;
    }
    if (gs.process->pid == gs_syscall(SYS_getpid)) {
        struct gs_failure_record *failure = gs_failure_begin(GS_FAIL_CRASH);
        failure->signal = signal;
        failure->signal_code = info->si_code;
        failure->address = info->si_code > 0 ? (uintptr_t)info->si_addr : 0;
        failure->lacks_gil = gs_self && gs_lacks_gil(gs_self);
        failure->provisional = gs.is_child;
        if (signal == SIGSEGV)
            gs_heap_explain_fault(failure);
        if (!gs.is_child)
            gs_fail(context);
        gs_capture(context);
    }
    /* A child dies as its parent expects. */
    gs_real_sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    gs_syscall(SYS_tkill, gs_syscall(SYS_gettid), signal);
}

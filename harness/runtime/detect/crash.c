/* Fatal signals. A fault on the poison that fills a freed object, or in a thread without the GIL, is reported
 * with that cause. */
#include "runtime/cpython/python.h"
#include "runtime/detect/detect.h"
#include "runtime/intercept/intercept.h"

#include <stdlib.h>

/* Bytes of abort()'s code: enough to include its call of raise(), and less than the whole function. */
#define SIZE_OF_ABORT 0x160
#define ABORT_FRAMES 12 /* enough to reach from our handler down to abort() */

static GS_THREAD_LOCAL struct {
    siginfo_t info;
    ucontext_t context;
    bool in_handler;
} last_fault;

void gs_remember_fault(int signal, const siginfo_t *info, const ucontext_t *context) {
    if (signal == SIGSEGV || signal == SIGBUS)
        gs_escape_try();
    if (info->si_code > 0) {
        last_fault.info = *info;
        last_fault.context = *context;
        last_fault.in_handler = true;
    }
}

void gs_on_crash(int signal, siginfo_t *info, void *context) {
    if (gs_is_own_fault(signal, info, context))
        return;
    GS_TELL_OBSERVER(pause);
    gs_remember_fault(signal, info, context);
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
        failure->is_detached = gs_python_says_detached();
        failure->provisional = gs.is_child;
        if (signal == SIGSEGV)
            gs_heap_explain_fault(failure);
        if (!gs.is_child)
            gs_fail(context);
        gs_capture(context);
    }
    /* A child dies of the signal itself, since its parent may expect that. */
    gs_real_sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    gs_syscall(SYS_tkill, gs_syscall(SYS_gettid), signal);
}

static bool is_aborting(void) {
    struct gs_native_frame frames[ABORT_FRAMES];
    for (size_t i = gs_unwind(frames, GS_LENGTH(frames)); i--;)
        if (frames[i].pc - (uintptr_t)GS_REAL(abort) < SIZE_OF_ABORT)
            return true;
    return false;
}

void gs_fault_handler_returned(int signal, siginfo_t *info, void *context) {
    last_fault.in_handler = false;
    if (signal == SIGABRT && is_aborting())
        gs_on_crash(signal, info, context);
}

void gs_check_exit_from_fault(void) {
    if (last_fault.in_handler && !gs.is_child)
        gs_on_crash(last_fault.info.si_signo, &last_fault.info, &last_fault.context);
}

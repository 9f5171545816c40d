/* Reading memory that the program may have freed. A fault comes back here from its signal handler. */
#include "runtime/base/runtime.h"

static GS_THREAD_LOCAL sigjmp_buf *escape;

void gs_unblock_faults(void) {
    const uint64_t faults = 1ull << (SIGSEGV - 1) | 1ull << (SIGBUS - 1);
    gs_syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &faults, NULL, sizeof faults);
}

bool gs_try(void (*function)(void *), void *data) {
    sigjmp_buf here, *outer = escape;
    volatile bool done = false;
    if (sigsetjmp(here, 0) == 0) {
        escape = &here;
        function(data);
        done = true;
    } else {
        gs_unblock_faults();
    }
    escape = outer;
    return done;
}

void gs_escape_try(void) {
    if (escape)
        siglongjmp(*escape, 1);
}

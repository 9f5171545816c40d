// expect: clean
// runs: 3
// On a busy machine, hundreds of the supervisor's nudges can queue up while a thread has no processor.
#include "check.h"
#include <signal.h>
#include <sys/syscall.h>

int main(void) {
    int nudge = SIGRTMAX - 1;
    uint64_t set = UINT64_C(1) << (nudge - 1);
    OK(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &set, NULL, sizeof set));
    for (int i = 0; i < 500; i++)
        OK(tgkill(getpid(), gettid(), nudge));
    OK(syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &set, NULL, sizeof set));
}

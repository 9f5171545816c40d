// expect: clean
// runs: 10
// options: --native-races off
// On a busy machine the watchdog's signals arrive in bursts. That must not make a computation look like a
// spin.
// It counts on one thread running at a time, so it is for the runtime alone.
#include "check.h"

#include <signal.h>
#include <sys/syscall.h>

#define NUDGE (SIGRTMAX - 1)

static atomic_int turns;

static void *take_a_turn(UNUSED void *argument) {
    turns++;
    return NULL;
}

static void receive_a_burst(void) {
    unsigned long set = 1ul << (NUDGE - 1);
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &set, NULL, sizeof set);
    for (int i = 0; i < 2; i++)
        syscall(SYS_tgkill, getpid(), syscall(SYS_gettid), NUDGE);
    syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &set, NULL, sizeof set, 0L, 0L);
}

int main(void) {
    pthread_t other = spawn(take_a_turn, NULL);
    int before = turns;
    for (volatile int burst = 0; burst < 6; burst++) {
        for (volatile int work = 0; work < 1000000; work++)
            continue;
        receive_a_burst();
    }
    CHECK(turns == before);
    join(other);
}

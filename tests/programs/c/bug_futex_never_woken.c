// expect: deadlock
// The word changes, but the waker leaves out the wake-up if it has not yet seen the waiter.
#include "check.h"

#include <linux/futex.h>
#include <sys/syscall.h>

static atomic_int ready, waiting;

static void *announce(UNUSED void *argument) {
    bool must_wake = waiting;
    sched_yield();
    ready = 1;
    if (must_wake)
        syscall(SYS_futex, &ready, FUTEX_WAKE_PRIVATE, 1);
    return NULL;
}

int main(void) {
    pthread_t announcer = spawn(announce, NULL);
    waiting = 1;
    while (!ready)
        syscall(SYS_futex, &ready, FUTEX_WAIT_PRIVATE, 0, NULL);
    join(announcer);
}

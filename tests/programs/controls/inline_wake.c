// A private futex is awaited through syscall() and woken by an inline system call, which no wrapper sees.
#include "../c/check.h"
#include "../c/inline_futex.h"

static atomic_int ready;

static void *announce(UNUSED void *argument) {
    usleep(1000);
    ready = 1;
    inline_futex(&ready, FUTEX_WAKE_PRIVATE, 1);
    return NULL;
}

int main(void) {
    pthread_t announcer = spawn(announce, NULL);
    while (!ready)
        syscall(SYS_futex, &ready, FUTEX_WAIT_PRIVATE, 0, NULL);
    join(announcer);
}

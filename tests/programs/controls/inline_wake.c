// A private futex is awaited through syscall() and woken by an inline system call, which no wrapper sees.
#include "../c/check.h"

#include <linux/futex.h>
#include <sys/syscall.h>

static atomic_int ready;

static void *announce(UNUSED void *argument) {
    long result = SYS_futex;
    usleep(1000);
    ready = 1;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(&ready), "S"(FUTEX_WAKE_PRIVATE), "d"(1)
                     : "rcx", "r11", "memory");
    return NULL;
}

int main(void) {
    pthread_t announcer = spawn(announce, NULL);
    while (!ready)
        syscall(SYS_futex, &ready, FUTEX_WAIT_PRIVATE, 0, NULL);
    join(announcer);
}

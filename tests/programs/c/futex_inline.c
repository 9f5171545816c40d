// expect: clean
// runs: 20
// A lock whose system calls bypass libc, as libgomp's do.
#include "check.h"
#include <linux/futex.h>
#include <sys/syscall.h>

static atomic_int held;
static int counter;

// Returns the kernel's result: a negated errno on failure.
static long futex(atomic_int *word, long operation, long value) {
    long result = SYS_futex;
    __asm__ volatile("xor %%r10d, %%r10d; syscall"
                     : "+a"(result)
                     : "D"(word), "S"(operation), "d"(value)
                     : "rcx", "r10", "r11", "cc", "memory");
    return result;
}

static void *work(UNUSED void *argument) {
    while (atomic_exchange(&held, 1)) {
        long result = futex(&held, FUTEX_WAIT_PRIVATE, 1);
        CHECK(result == 0 || result == -EAGAIN);
    }
    slow_increment(&counter);
    held = 0;
    CHECK(futex(&held, FUTEX_WAKE_PRIVATE, 1) >= 0);
    return NULL;
}

int main(void) {
    run_threads(3, work);
    CHECK(counter == 3);
}

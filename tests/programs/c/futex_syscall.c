// expect: clean
// A lock built on syscall(SYS_futex), as Rust's are.
#include "check.h"
#include <linux/futex.h>
#include <sys/syscall.h>

static atomic_int held;
static int counter;

static void *work(UNUSED void *argument) {
    while (atomic_exchange(&held, 1))
        CHECK(syscall(SYS_futex, &held, FUTEX_WAIT_PRIVATE, 1, NULL) == 0 || errno == EAGAIN);
    slow_increment(&counter);
    held = 0;
    long woken = syscall(SYS_futex, &held, FUTEX_WAKE_PRIVATE, 1);
    CHECK(woken == 0 || woken == 1);
    return NULL;
}

int main(void) {
    run_threads(4, work);
    CHECK(counter == 4);
}

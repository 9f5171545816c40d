// expect: clean
// runs: 20
// A lock whose system calls bypass libc, as libgomp's do.
#include "check.h"
#include "inline_futex.h"

static atomic_int held;
static int counter;

static void *work(UNUSED void *argument) {
    while (atomic_exchange(&held, 1)) {
        long result = inline_futex(&held, FUTEX_WAIT_PRIVATE, 1);
        CHECK(result == 0 || result == -EAGAIN);
    }
    slow_increment(&counter);
    held = 0;
    CHECK(inline_futex(&held, FUTEX_WAKE_PRIVATE, 1) >= 0);
    return NULL;
}

int main(void) {
    run_threads(3, work);
    CHECK(counter == 3);
}

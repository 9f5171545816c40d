// expect: clean
// FUTEX_WAIT takes a duration and FUTEX_WAIT_BITSET a deadline.
#include "check.h"
#include <linux/futex.h>
#include <sys/syscall.h>

static int word;

static void expire(int operation, struct timespec timeout) {
    while (syscall(SYS_futex, &word, operation, 0, &timeout, NULL, FUTEX_BITSET_MATCH_ANY) == 0)
        continue;
    CHECK(errno == ETIMEDOUT);
}

static void *work(UNUSED void *argument) {
    CHECK(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 1, NULL) == -1 && errno == EAGAIN);

    struct timespec deadline = after(CLOCK_MONOTONIC, 3 * MILLISECOND);
    expire(FUTEX_WAIT_PRIVATE, to_timespec(3 * MILLISECOND));
    CHECK(reached(CLOCK_MONOTONIC, deadline));

    deadline = after(CLOCK_MONOTONIC, 3 * MILLISECOND);
    expire(FUTEX_WAIT_BITSET_PRIVATE, deadline);
    CHECK(reached(CLOCK_MONOTONIC, deadline));

    deadline = after(CLOCK_REALTIME, 3 * MILLISECOND);
    expire(FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME, deadline);
    CHECK(reached(CLOCK_REALTIME, deadline));
    return NULL;
}

int main(void) {
    run_threads(2, work);
}

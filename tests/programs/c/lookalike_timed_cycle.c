// expect: clean
// The cycle of owners always forms, and a timeout always breaks it.
#include "check.h"

static pthread_mutex_t pair[] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_barrier_t both_hold_one;

static void *work(void *index) {
    intptr_t first = (intptr_t)index;
    lock(&pair[first]);
    pthread_barrier_wait(&both_hold_one);
    if (first == 0) {
        struct timespec deadline = after(CLOCK_REALTIME, 10 * MILLISECOND);
        CHECK(pthread_mutex_timedlock(&pair[1], &deadline) == ETIMEDOUT);
    } else {
        lock(&pair[0]);
        unlock(&pair[0]);
    }
    unlock(&pair[first]);
    return NULL;
}

int main(void) {
    OK(pthread_barrier_init(&both_hold_one, NULL, 2));
    run_threads(2, work);
}

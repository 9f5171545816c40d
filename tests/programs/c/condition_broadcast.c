// expect: clean
// One broadcast wakes every waiter, and each returns holding the mutex.
#include "check.h"

enum { THREADS = 5 };
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t all_here = PTHREAD_COND_INITIALIZER;
static int arrived, left;

static void *meet(UNUSED void *argument) {
    lock(&mutex);
    if (++arrived == THREADS)
        OK(pthread_cond_broadcast(&all_here));
    while (arrived < THREADS)
        OK(pthread_cond_wait(&all_here, &mutex));
    slow_increment(&left);
    unlock(&mutex);
    return NULL;
}

int main(void) {
    run_threads(THREADS, meet);
    CHECK(left == THREADS);
}

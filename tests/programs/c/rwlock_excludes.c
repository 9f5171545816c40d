// expect: clean
// A writer excludes readers and other writers.
#include "check.h"

static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static int first, second;

static void *work(UNUSED void *argument) {
    OK(pthread_rwlock_wrlock(&rwlock));
    slow_increment(&first);
    slow_increment(&second);
    OK(pthread_rwlock_unlock(&rwlock));

    OK(pthread_rwlock_rdlock(&rwlock));
    int seen = first;
    sched_yield();
    CHECK(second == seen && first == seen);
    OK(pthread_rwlock_unlock(&rwlock));
    return NULL;
}

int main(void) {
    run_threads(4, work);
    CHECK(first == 4);
}

// expect: clean
// runs: 20
#include "check.h"

enum { THREADS = 256 };
static pthread_barrier_t all_alive;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int counter;

static void *work(UNUSED void *argument) {
    pthread_barrier_wait(&all_alive);
    lock(&mutex);
    slow_increment(&counter);
    unlock(&mutex);
    return NULL;
}

int main(void) {
    OK(pthread_barrier_init(&all_alive, NULL, THREADS));
    run_threads(THREADS, work);
    CHECK(counter == THREADS);
}

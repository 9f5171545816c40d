// expect: clean
// Nobody leaves a round early, and each round has one serial thread.
#include "check.h"

enum { THREADS = 3, ROUNDS = 4 };
static pthread_barrier_t barrier;
static atomic_int arrived[ROUNDS], serial[ROUNDS];

static void *work(UNUSED void *argument) {
    for (int round = 0; round < ROUNDS; round++) {
        arrived[round]++;
        int result = pthread_barrier_wait(&barrier);
        CHECK(result == 0 || result == PTHREAD_BARRIER_SERIAL_THREAD);
        CHECK(arrived[round] == THREADS);
        serial[round] += result != 0;
    }
    return NULL;
}

int main(void) {
    OK(pthread_barrier_init(&barrier, NULL, THREADS));
    run_threads(THREADS, work);
    for (int round = 0; round < ROUNDS; round++)
        CHECK(serial[round] == 1);
    OK(pthread_barrier_destroy(&barrier));
}

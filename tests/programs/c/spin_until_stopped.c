// expect: clean
// runs: 12
// A worker counts in a loop with no scheduling point, while the thread that stops it may be stalled.
#include "check.h"

static atomic_bool stop;

static void *count(UNUSED void *argument) {
    uintptr_t rounds = 0;
    while (!stop)
        rounds++;
    return (void *)rounds;
}

int main(void) {
    pthread_t worker = spawn(count, NULL);
    usleep(10000);
    stop = true;
    join(worker);
}

// expect: clean
// Threads take turns with nothing but sched_yield, so no strategy may starve one for good.
#include "check.h"

enum { THREADS = 3, ROUNDS = 3 };
static atomic_int turn;

static void *work(void *index) {
    for (int round = 0; round < ROUNDS; round++) {
        while (turn % THREADS != (intptr_t)index)
            OK(sched_yield());
        turn++;
    }
    return NULL;
}

int main(void) {
    run_threads(THREADS, work);
    CHECK(turn == THREADS * ROUNDS);
}

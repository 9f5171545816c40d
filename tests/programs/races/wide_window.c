// A race with no scheduling point in its window, which is wide enough for threads that really run at once.
// -DFIXED corrects it.
#include "../c/check.h"

#define ROUNDS 100

static atomic_long counter;

static void *count(UNUSED void *argument) {
    for (int round = 0; round < ROUNDS; round++) {
#ifdef FIXED
        counter++;
#else
        long seen = counter;
        for (volatile int i = 0; i < 20000; i++)
            continue;
        counter = seen + 1;
#endif
    }
    return NULL;
}

int main(void) {
    run_threads(2, count);
    CHECK(counter == 2L * ROUNDS);
}

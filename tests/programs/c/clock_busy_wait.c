// expect: clean
// runs: 20
// Time passes for a thread that does nothing but read the clock.
#include "check.h"

int main(void) {
    struct timespec deadline = after(CLOCK_MONOTONIC, 5 * MILLISECOND);
    while (!reached(CLOCK_MONOTONIC, deadline))
        continue;
}

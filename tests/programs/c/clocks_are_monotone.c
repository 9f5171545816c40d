// expect: clean
// No thread sees time go back, and the wall clocks agree with each other.
#include "check.h"
#include <sys/time.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static const clockid_t clocks[] = {CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW, CLOCK_BOOTTIME};
static int64_t latest[3];

static void *watch(UNUSED void *argument) {
    for (int i = 0; i < 9; i++) {
        lock(&mutex);
        int64_t reading = now(clocks[i % 3]);
        CHECK(reading >= latest[i % 3]);
        latest[i % 3] = reading;
        unlock(&mutex);
        OK(usleep(100));
    }
    return NULL;
}

int main(void) {
    run_threads(3, watch);
    struct timeval day;
    OK(gettimeofday(&day, NULL));
    CHECK(labs(day.tv_sec - now(CLOCK_REALTIME) / SECOND) < 10);
    CHECK(labs(day.tv_sec - time(NULL)) < 10);
}

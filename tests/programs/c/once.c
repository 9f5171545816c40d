// expect: clean
// Latecomers wait for an initializer that blocks.
#include "check.h"

static pthread_once_t once = PTHREAD_ONCE_INIT;
static atomic_int started, finished;

static void initialize(void) {
    started++;
    OK(usleep(1000));
    finished++;
}

static void *work(UNUSED void *argument) {
    OK(pthread_once(&once, initialize));
    CHECK(started == 1 && finished == 1);
    return NULL;
}

int main(void) {
    run_threads(4, work);
}

// expect: clean
// After pthread_exit in main, the process ends with its last thread.
#include "check.h"

static atomic_int finished;

static void *work(UNUSED void *argument) {
    OK(usleep(1000));
    finished++;
    return NULL;
}

static void check_finished(void) {
    CHECK(finished == 2);
}

int main(void) {
    OK(atexit(check_finished));
    spawn(work, NULL);
    spawn(work, NULL);
    pthread_exit(NULL);
}

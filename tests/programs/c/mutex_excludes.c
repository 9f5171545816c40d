// expect: clean
#include "check.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int counter;

static void *work(UNUSED void *argument) {
    for (int i = 0; i < 4; i++) {
        lock(&mutex);
        slow_increment(&counter);
        unlock(&mutex);
    }
    return NULL;
}

int main(void) {
    run_threads(3, work);
    CHECK(counter == 12);
    OK(pthread_mutex_destroy(&mutex));
}

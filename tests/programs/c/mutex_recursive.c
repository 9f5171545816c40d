// expect: clean
// A recursive mutex stays held until its last unlock.
#include "check.h"

static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static int counter;

static void *work(UNUSED void *argument) {
    lock(&mutex);
    lock(&mutex);
    OK(pthread_mutex_trylock(&mutex));
    for (int depth = 3; depth > 0; depth--) {
        slow_increment(&counter);
        unlock(&mutex);
    }
    CHECK(pthread_mutex_unlock(&mutex) == EPERM);
    return NULL;
}

int main(void) {
    run_threads(3, work);
    CHECK(counter == 9);
}

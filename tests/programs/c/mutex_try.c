// expect: clean
// The retry loop never blocks or yields, so it ends only if the holder gets its turn.
#include "check.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int counter;

static void *find_busy(UNUSED void *argument) {
    CHECK(pthread_mutex_trylock(&mutex) == EBUSY);
    return NULL;
}

static void *retry(UNUSED void *argument) {
    int error;
    while ((error = pthread_mutex_trylock(&mutex)) != 0)
        CHECK(error == EBUSY);
    slow_increment(&counter);
    unlock(&mutex);
    return NULL;
}

int main(void) {
    lock(&mutex);
    join(spawn(find_busy, NULL));
    unlock(&mutex);
    run_threads(3, retry);
    CHECK(counter == 3);
}

// expect: clean
#include "check.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void *give_up(UNUSED void *argument) {
    struct timespec deadline = after(CLOCK_REALTIME, 5 * MILLISECOND);
    CHECK(pthread_mutex_timedlock(&mutex, &deadline) == ETIMEDOUT);
    CHECK(reached(CLOCK_REALTIME, deadline));
    deadline = after(CLOCK_MONOTONIC, 5 * MILLISECOND);
    CHECK(pthread_mutex_clocklock(&mutex, CLOCK_MONOTONIC, &deadline) == ETIMEDOUT);
    CHECK(reached(CLOCK_MONOTONIC, deadline));
    return NULL;
}

static void *persist(UNUSED void *argument) {
    struct timespec deadline = after(CLOCK_REALTIME, HOUR);
    OK(pthread_mutex_timedlock(&mutex, &deadline));
    unlock(&mutex);
    return NULL;
}

int main(void) {
    lock(&mutex);
    pthread_t patient = spawn(persist, NULL);
    join(spawn(give_up, NULL));
    unlock(&mutex);
    join(patient);

    struct timespec long_past = {0};
    OK(pthread_mutex_timedlock(&mutex, &long_past));
    unlock(&mutex);
}

// expect: clean
#include "check.h"

static sem_t semaphore;

static void *post(UNUSED void *argument) {
    OK(sem_post(&semaphore));
    return NULL;
}

int main(void) {
    OK(sem_init(&semaphore, 0, 0));
    CHECK(sem_trywait(&semaphore) == -1 && errno == EAGAIN);

    struct timespec deadline = after(CLOCK_REALTIME, 5 * MILLISECOND);
    CHECK(sem_timedwait(&semaphore, &deadline) == -1 && errno == ETIMEDOUT);
    CHECK(reached(CLOCK_REALTIME, deadline));
    deadline = after(CLOCK_MONOTONIC, 5 * MILLISECOND);
    CHECK(sem_clockwait(&semaphore, CLOCK_MONOTONIC, &deadline) == -1 && errno == ETIMEDOUT);
    CHECK(reached(CLOCK_MONOTONIC, deadline));

    pthread_t poster = spawn(post, NULL);
    deadline = after(CLOCK_REALTIME, HOUR);
    OK(sem_timedwait(&semaphore, &deadline));
    join(poster);
}

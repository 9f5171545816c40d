// expect: clean
// A thread waits on a semaphore that it took last, and another posts it: a semaphore has no owner.
#include "check.h"

static sem_t baton;

static void *release_later(UNUSED void *argument) {
    OK(usleep(5000));
    OK(sem_post(&baton));
    return NULL;
}

int main(void) {
    OK(sem_init(&baton, 0, 1));
    OK(sem_wait(&baton));
    pthread_t releaser = spawn(release_later, NULL);
    OK(sem_wait(&baton));
    join(releaser);
}

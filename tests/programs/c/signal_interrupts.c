// expect: clean
// A handled signal ends a wait with EINTR. It is sent repeatedly, since one may come before the wait.
#include "check.h"
#include <signal.h>

static atomic_bool finished;

static void ignore(UNUSED int number) {}

static void *wait_in_vain(UNUSED void *argument) {
    struct timespec duration = to_timespec(HOUR), left;
    CHECK(nanosleep(&duration, &left) == -1 && errno == EINTR && left.tv_sec > 0);

    sem_t empty;
    OK(sem_init(&empty, 0, 0));
    CHECK(sem_wait(&empty) == -1 && errno == EINTR);

    int ends[2];
    char byte;
    OK(pipe(ends));
    CHECK(read(ends[0], &byte, 1) == -1 && errno == EINTR);
    finished = true;
    return NULL;
}

int main(void) {
    OK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore}, NULL));
    pthread_t waiter = spawn(wait_in_vain, NULL);
    while (!finished) {
        pthread_kill(waiter, SIGUSR1);
        OK(usleep(1000));
    }
    join(waiter);
}

// expect: clean
// Workers that wait for ever are no deadlock while main can still exit.
#include "check.h"

static sem_t jobs;

static void *idle(UNUSED void *argument) {
    OK(sem_wait(&jobs));
    return NULL;
}

int main(void) {
    OK(sem_init(&jobs, 0, 0));
    spawn(idle, NULL);
    spawn(idle, NULL);
    OK(usleep(5000));
}

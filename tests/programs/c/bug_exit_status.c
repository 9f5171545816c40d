// expect: exit-status
// Main reports an error if the worker gets to the job first.
#include "check.h"

static sem_t job;

static void *steal(UNUSED void *argument) {
    sem_trywait(&job);
    return NULL;
}

int main(void) {
    OK(sem_init(&job, 0, 1));
    pthread_t worker = spawn(steal, NULL);
    int status = sem_trywait(&job) == 0 ? 0 : 3;
    join(worker);
    return status;
}

// expect: clean
// Detached threads end on their own, and later threads reuse their stacks and handles.
#include "check.h"

static sem_t done;

static void *work(void *detach_self) {
    if (detach_self)
        OK(pthread_detach(pthread_self()));
    OK(sem_post(&done));
    return NULL;
}

int main(void) {
    pthread_attr_t detached;
    OK(pthread_attr_init(&detached));
    OK(pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED));
    OK(sem_init(&done, 0, 0));
    for (int round = 0; round < 3; round++) {
        pthread_t thread;
        OK(pthread_create(&thread, &detached, work, NULL));
        OK(pthread_detach(spawn(work, NULL)));
        spawn(work, &done);
        for (int i = 0; i < 3; i++)
            OK(sem_wait(&done));
    }
}

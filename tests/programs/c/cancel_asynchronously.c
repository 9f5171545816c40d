// expect: clean
// exact: yes
// runs: 20
// An asynchronous request ends a thread that spins, or that waits where there is no cancellation point.
#include "check.h"

enum activity { SPINNING, LOCKING, WAITING, ACTIVITY_COUNT };

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER, own = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static sem_t is_ready;
static int cleaned_up;

static void clean_up(UNUSED void *argument) {
    CHECK(pthread_mutex_trylock(&own) == EBUSY);
    unlock(&own);
    cleaned_up++;
}

static void *go_on_for_ever(void *activity) {
    lock(&own);
    pthread_cleanup_push(clean_up, NULL);
    OK(sem_post(&is_ready));
    OK(pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL));
    for (;;)
        if ((intptr_t)activity == LOCKING)
            lock(&held);
        else if ((intptr_t)activity == WAITING)
            OK(pthread_cond_wait(&never, &own));
    pthread_cleanup_pop(false);
    return NULL;
}

int main(void) {
    OK(sem_init(&is_ready, 0, 0));
    lock(&held);
    for (intptr_t activity = 0; activity < ACTIVITY_COUNT; activity++) {
        pthread_t thread = spawn(go_on_for_ever, (void *)activity);
        OK(sem_wait(&is_ready));
        OK(pthread_cancel(thread));
        CHECK(join(thread) == PTHREAD_CANCELED && cleaned_up == activity + 1);
    }
}

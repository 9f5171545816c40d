// expect: clean
// exact: yes
// options: --native-races off
// A waiter that is cancelled does not use up a signal or a post that another waiter could take. With glibc
// 2.36's own semaphores it can, so the option keeps chaos mode from standing in on aarch64.
#include "check.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t offered = PTHREAD_COND_INITIALIZER, changed = PTHREAD_COND_INITIALIZER;
static int items, waiting;
static sem_t units, taken;

static void release(UNUSED void *argument) {
    unlock(&mutex);
}

static void *take_item(UNUSED void *argument) {
    lock(&mutex);
    pthread_cleanup_push(release, NULL);
    waiting++;
    OK(pthread_cond_signal(&changed));
    while (!items)
        OK(pthread_cond_wait(&offered, &mutex));
    items--;
    OK(pthread_cond_signal(&changed));
    pthread_cleanup_pop(true);
    return NULL;
}

static void *take_unit(UNUSED void *argument) {
    OK(sem_wait(&units));
    OK(sem_post(&taken));
    return NULL;
}

static void finish(const pthread_t *threads) {
    pthread_cancel(threads[1]);
    join(threads[0]);
    join(threads[1]);
}

int main(void) {
    pthread_t threads[2];
    lock(&mutex);
    for (int i = 0; i < 2; i++) {
        threads[i] = spawn(take_item, NULL);
        while (waiting <= i)
            OK(pthread_cond_wait(&changed, &mutex));
    }
    items = 1;
    OK(pthread_cond_signal(&offered));
    OK(pthread_cancel(threads[0]));
    while (items)
        OK(pthread_cond_wait(&changed, &mutex));
    unlock(&mutex);
    finish(threads);

    OK(sem_init(&units, 0, 0));
    OK(sem_init(&taken, 0, 0));
    for (int i = 0; i < 2; i++)
        threads[i] = spawn(take_unit, NULL);
    usleep(1000);
    OK(sem_post(&units));
    pthread_cancel(threads[0]);
    OK(sem_wait(&taken));
    finish(threads);
}

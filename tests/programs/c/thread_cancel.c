// expect: clean
// Cancellation ends each kind of wait, and a cancelled condition wait retakes its mutex first.
#include "check.h"

static pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static sem_t empty;
static bool cleaned_up;

static void clean_up(UNUSED void *argument) {
    cleaned_up = true;
    unlock(&mutex);
}

static void *wait_on_condition(UNUSED void *argument) {
    lock(&mutex);
    pthread_cleanup_push(clean_up, NULL);
    while (pthread_cond_wait(&never, &mutex) == 0)
        continue;
    pthread_cleanup_pop(0);
    return NULL;
}

static void *wait_on_semaphore(UNUSED void *argument) {
    sem_wait(&empty);
    return NULL;
}

static void *doze(UNUSED void *argument) {
    sleep(3600);
    return NULL;
}

int main(void) {
    OK(sem_init(&empty, 0, 0));
    pthread_t threads[] = {spawn(wait_on_condition, NULL), spawn(wait_on_semaphore, NULL), spawn(doze, NULL)};
    for (int i = 0; i < 3; i++) {
        OK(pthread_cancel(threads[i]));
        CHECK(join(threads[i]) == PTHREAD_CANCELED);
    }
    CHECK(cleaned_up);
}

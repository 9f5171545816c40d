// expect: clean
// Key destructors may block and may run in several rounds; a join waits for all of them.
#include "check.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t key;
static int destroyed;

static void destroy(void *rounds_left) {
    lock(&mutex);
    slow_increment(&destroyed);
    unlock(&mutex);
    OK(pthread_setspecific(key, (void *)((intptr_t)rounds_left - 1)));
}

static void *work(void *index) {
    OK(pthread_setspecific(key, (void *)3));
    if (index == NULL)
        pthread_exit(NULL);
    return NULL;
}

int main(void) {
    OK(pthread_key_create(&key, destroy));
    run_threads(3, work);
    CHECK(destroyed == 9);
}

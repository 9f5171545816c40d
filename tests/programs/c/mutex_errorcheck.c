// expect: clean
// Relocking an error-checking mutex is an error return, not a deadlock.
#include "check.h"

static pthread_mutex_t mutex;

static void *stranger(UNUSED void *argument) {
    CHECK(pthread_mutex_unlock(&mutex) == EPERM);
    return NULL;
}

int main(void) {
    pthread_mutexattr_t attributes;
    OK(pthread_mutexattr_init(&attributes));
    OK(pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK));
    OK(pthread_mutex_init(&mutex, &attributes));
    lock(&mutex);
    CHECK(pthread_mutex_lock(&mutex) == EDEADLK);
    run_threads(2, stranger);
    unlock(&mutex);
    CHECK(pthread_mutex_unlock(&mutex) == EPERM);
}

// expect: crash
// The worker may follow the pointer before main has set it.
#include "check.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int *counter;

static void *work(UNUSED void *argument) {
    lock(&mutex);
    ++*counter;
    unlock(&mutex);
    return NULL;
}

int main(void) {
    static int storage;
    pthread_t worker = spawn(work, NULL);
    lock(&mutex);
    counter = &storage;
    unlock(&mutex);
    join(worker);
}

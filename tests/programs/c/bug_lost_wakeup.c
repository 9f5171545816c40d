// expect: deadlock
// The signal is lost if it comes between the test and the wait.
#include "check.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static atomic_bool ready;

static void *announce(UNUSED void *argument) {
    lock(&mutex);
    ready = true;
    OK(pthread_cond_signal(&changed));
    unlock(&mutex);
    return NULL;
}

int main(void) {
    pthread_t announcer = spawn(announce, NULL);
    while (!ready) {
        lock(&mutex);
        OK(pthread_cond_wait(&changed, &mutex));
        unlock(&mutex);
    }
    join(announcer);
}

// expect: clean
// Stalls add up to 100 ms at most, so they never make a five-second timeout expire.
#include "check.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int done;

static void *work(UNUSED void *argument) {
    for (int i = 0; i < 10; i++) {
        OK(usleep(100));
        lock(&mutex);
        done++;
        OK(pthread_cond_signal(&changed));
        unlock(&mutex);
    }
    return NULL;
}

int main(void) {
    struct timespec deadline = after(CLOCK_REALTIME, 5 * SECOND);
    pthread_t worker = spawn(work, NULL);
    lock(&mutex);
    while (done < 10)
        OK(pthread_cond_timedwait(&changed, &mutex, &deadline));
    unlock(&mutex);
    join(worker);
}

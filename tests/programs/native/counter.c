// A counter with and without its lock, to be built with coverage callbacks.
#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static volatile int counter;

// Its entry puts a callback between the read and the write.
__attribute__((noinline)) static int successor(int value) {
    return value + 1;
}

void count(int times) {
    for (int i = 0; i < times; i++)
        counter = successor(counter);
}

void count_locked(int times) {
    pthread_mutex_lock(&mutex);
    count(times);
    pthread_mutex_unlock(&mutex);
}

int total(void) {
    return counter;
}

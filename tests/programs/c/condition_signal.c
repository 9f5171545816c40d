// expect: clean
// A one-slot mailbox delivers every value, in order.
#include "check.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t filled = PTHREAD_COND_INITIALIZER, emptied = PTHREAD_COND_INITIALIZER;
static int slot;

static void *produce(UNUSED void *argument) {
    for (int value = 1; value <= 8; value++) {
        lock(&mutex);
        while (slot != 0)
            OK(pthread_cond_wait(&emptied, &mutex));
        slot = value;
        unlock(&mutex);
        OK(pthread_cond_signal(&filled));
    }
    return NULL;
}

int main(void) {
    pthread_t producer = spawn(produce, NULL);
    for (int value = 1; value <= 8; value++) {
        lock(&mutex);
        while (slot == 0)
            OK(pthread_cond_wait(&filled, &mutex));
        CHECK(slot == value);
        slot = 0;
        OK(pthread_cond_signal(&emptied));
        unlock(&mutex);
    }
    join(producer);
}

// expect: crash
// summary: items > 0
// Another consumer can take the item between the wake-up and the return from the wait.
#include "check.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t filled = PTHREAD_COND_INITIALIZER;
static int items;

static void *consume(UNUSED void *argument) {
    lock(&mutex);
    if (items == 0)
        OK(pthread_cond_wait(&filled, &mutex));
    CHECK(items > 0);
    items--;
    unlock(&mutex);
    return NULL;
}

int main(void) {
    pthread_t consumers[] = {spawn(consume, NULL), spawn(consume, NULL)};
    for (int i = 0; i < 2; i++) {
        lock(&mutex);
        items++;
        OK(pthread_cond_signal(&filled));
        unlock(&mutex);
    }
    join(consumers[0]);
    join(consumers[1]);
}

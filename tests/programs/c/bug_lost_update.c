// expect: crash
// summary: balance == 2
// The read and the write are each locked, but not together.
#include "check.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int balance;

static void *deposit(UNUSED void *argument) {
    lock(&mutex);
    int seen = balance;
    unlock(&mutex);
    lock(&mutex);
    balance = seen + 1;
    unlock(&mutex);
    return NULL;
}

int main(void) {
    run_threads(2, deposit);
    CHECK(balance == 2);
}

// expect: deadlock
#include "check.h"

static pthread_mutex_t pair[] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};

static void *work(void *index) {
    intptr_t first = (intptr_t)index;
    lock(&pair[first]);
    lock(&pair[!first]);
    unlock(&pair[!first]);
    unlock(&pair[first]);
    return NULL;
}

int main(void) {
    run_threads(2, work);
}

// expect: clean
// Opposite lock orders are safe in threads that never overlap.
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
    join(spawn(work, (void *)0));
    join(spawn(work, (void *)1));
}

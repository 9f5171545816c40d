// expect: deadlock
// Main can always wake, so only the cycle of owners shows the deadlock.
#include "check.h"

static pthread_mutex_t pair[] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static atomic_int finished;

static void *work(void *index) {
    intptr_t first = (intptr_t)index;
    lock(&pair[first]);
    lock(&pair[!first]);
    unlock(&pair[!first]);
    unlock(&pair[first]);
    finished++;
    return NULL;
}

int main(void) {
    spawn(work, (void *)0);
    spawn(work, (void *)1);
    while (finished < 2)
        OK(usleep(1000));
}

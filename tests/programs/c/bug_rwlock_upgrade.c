// expect: deadlock
// A reader that finds the cache stale asks to write without giving up its read lock.
#include "check.h"

static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static bool stale;

static void *invalidate(UNUSED void *argument) {
    OK(pthread_rwlock_wrlock(&rwlock));
    stale = true;
    OK(pthread_rwlock_unlock(&rwlock));
    return NULL;
}

int main(void) {
    pthread_t invalidator = spawn(invalidate, NULL);
    OK(pthread_rwlock_rdlock(&rwlock));
    if (stale) {
        OK(pthread_rwlock_wrlock(&rwlock));
        stale = false;
        OK(pthread_rwlock_unlock(&rwlock));
    }
    OK(pthread_rwlock_unlock(&rwlock));
    join(invalidator);
}

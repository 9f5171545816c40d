// expect: clean
// Readers hold the lock together, while attempts to write fail.
#include "check.h"

static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;

static void *beside_reader(UNUSED void *argument) {
    struct timespec deadline = after(CLOCK_REALTIME, 2 * MILLISECOND);
    CHECK(pthread_rwlock_trywrlock(&rwlock) == EBUSY);
    CHECK(pthread_rwlock_timedwrlock(&rwlock, &deadline) == ETIMEDOUT);
    OK(pthread_rwlock_rdlock(&rwlock));
    OK(pthread_rwlock_tryrdlock(&rwlock));
    OK(pthread_rwlock_unlock(&rwlock));
    OK(pthread_rwlock_unlock(&rwlock));
    return NULL;
}

static void *beside_writer(UNUSED void *argument) {
    struct timespec deadline = after(CLOCK_REALTIME, 2 * MILLISECOND);
    CHECK(pthread_rwlock_tryrdlock(&rwlock) == EBUSY);
    CHECK(pthread_rwlock_timedrdlock(&rwlock, &deadline) == ETIMEDOUT);
    return NULL;
}

int main(void) {
    OK(pthread_rwlock_rdlock(&rwlock));
    join(spawn(beside_reader, NULL));
    OK(pthread_rwlock_unlock(&rwlock));

    OK(pthread_rwlock_wrlock(&rwlock));
    CHECK(pthread_rwlock_rdlock(&rwlock) == EDEADLK);
    join(spawn(beside_writer, NULL));
    OK(pthread_rwlock_unlock(&rwlock));
}

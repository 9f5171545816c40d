// expect: clean
#include "check.h"

static pthread_spinlock_t spinlock;
static int counter;

static void *work(UNUSED void *argument) {
    OK(pthread_spin_lock(&spinlock));
    CHECK(pthread_spin_trylock(&spinlock) == EBUSY);
    slow_increment(&counter);
    OK(pthread_spin_unlock(&spinlock));
    return NULL;
}

int main(void) {
    OK(pthread_spin_init(&spinlock, PTHREAD_PROCESS_PRIVATE));
    run_threads(3, work);
    CHECK(counter == 3);
}

// expect: clean
// glibc's C11 functions reach its pthread code by internal calls, past any pthread wrapper.
#include "check.h"
#include <threads.h>

#define SUCCEEDS(call) CHECK((call) == thrd_success)

enum { THREADS = 3 };
static once_flag once = ONCE_FLAG_INIT;
static mtx_t mutex;
static cnd_t all_here;
static int arrived;

static void initialize(void) {
    thrd_yield();
    SUCCEEDS(mtx_init(&mutex, mtx_timed));
    SUCCEEDS(cnd_init(&all_here));
}

static int meet(void *index) {
    call_once(&once, initialize);
    SUCCEEDS(mtx_lock(&mutex));
    CHECK(mtx_trylock(&mutex) == thrd_busy);
    slow_increment(&arrived);
    SUCCEEDS(cnd_broadcast(&all_here));
    while (arrived < THREADS)
        SUCCEEDS(cnd_wait(&all_here, &mutex));
    SUCCEEDS(mtx_unlock(&mutex));
    if (index == NULL)
        thrd_exit(-1);
    return -1 - (int)(intptr_t)index;
}

int main(void) {
    thrd_t threads[THREADS];
    for (intptr_t i = 0; i < THREADS; i++)
        SUCCEEDS(thrd_create(&threads[i], meet, (void *)i));
    OK(thrd_sleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL));
    for (int i = 0; i < THREADS; i++) {
        int result;
        SUCCEEDS(thrd_join(threads[i], &result));
        CHECK(result == -1 - i);
    }

    struct timespec deadline = after(CLOCK_REALTIME, 2 * MILLISECOND);
    SUCCEEDS(mtx_timedlock(&mutex, &deadline));
    int outcome = thrd_success;
    while (outcome == thrd_success)
        outcome = cnd_timedwait(&all_here, &mutex, &deadline);
    CHECK(outcome == thrd_timedout && reached(CLOCK_REALTIME, deadline));
    SUCCEEDS(mtx_unlock(&mutex));
}

// expect: clean
// A timed wait expires on its own clock, not early and not much later, and retakes the mutex.
#include "check.h"

static pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;

static void *expire(void *index) {
    intptr_t choice = (intptr_t)index;
    clockid_t clock = choice & 1 ? CLOCK_MONOTONIC : CLOCK_REALTIME;
    bool clock_in_call = choice & 2;

    pthread_condattr_t attributes;
    pthread_cond_t condition;
    OK(pthread_condattr_init(&attributes));
    if (!clock_in_call)
        OK(pthread_condattr_setclock(&attributes, clock));
    OK(pthread_cond_init(&condition, &attributes));

    struct timespec deadline = after(clock, 10 * MILLISECOND), far_too_late = after(clock, HOUR);
    int error;
    lock(&mutex);
    do
        error = clock_in_call ? pthread_cond_clockwait(&condition, &mutex, clock, &deadline)
                              : pthread_cond_timedwait(&condition, &mutex, &deadline);
    while (error == 0);
    unlock(&mutex);
    CHECK(error == ETIMEDOUT);
    CHECK(reached(clock, deadline) && !reached(clock, far_too_late));
    OK(pthread_cond_destroy(&condition));
    return NULL;
}

int main(void) {
    run_threads(4, expire);
}

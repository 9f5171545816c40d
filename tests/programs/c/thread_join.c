// expect: clean
// Every way to join, and both ways to hand back a result.
#include "check.h"

static sem_t may_return;

static void *leave_early(void *result) {
    pthread_exit(result);
}

static void *relay(void *result) {
    OK(sem_wait(&may_return));
    return join(spawn(leave_early, result));
}

int main(void) {
    OK(sem_init(&may_return, 0, 0));
    CHECK(pthread_join(pthread_self(), NULL) == EDEADLK);

    void *result;
    pthread_t thread = spawn(relay, &result);
    CHECK(pthread_tryjoin_np(thread, NULL) == EBUSY);
    struct timespec deadline = after(CLOCK_REALTIME, 2 * MILLISECOND);
    CHECK(pthread_timedjoin_np(thread, NULL, &deadline) == ETIMEDOUT);

    OK(sem_post(&may_return));
    deadline = after(CLOCK_REALTIME, HOUR);
    OK(pthread_timedjoin_np(thread, &result, &deadline));
    CHECK(result == &result);
}

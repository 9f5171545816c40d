// expect: crash
// summary: answer == 42
// Main takes it for granted that 10 ms is enough, which a stall disproves.
#include "check.h"

static sem_t done;
static atomic_int answer;

static void *compute(UNUSED void *argument) {
    answer = 42;
    OK(sem_post(&done));
    return NULL;
}

int main(void) {
    OK(sem_init(&done, 0, 0));
    pthread_t worker = spawn(compute, NULL);
    struct timespec deadline = after(CLOCK_REALTIME, 10 * MILLISECOND);
    sem_timedwait(&done, &deadline);
    CHECK(answer == 42);
    join(worker);
}

// expect: clean
#include "check.h"

static sem_t slots;
static atomic_int inside;

static void *work(UNUSED void *argument) {
    OK(sem_wait(&slots));
    CHECK(++inside <= 2);
    sched_yield();
    inside--;
    OK(sem_post(&slots));
    return NULL;
}

int main(void) {
    OK(sem_init(&slots, 0, 2));
    run_threads(5, work);
    int value;
    OK(sem_getvalue(&slots, &value));
    CHECK(value == 2);
}

// A thread pool that waits only by spinning, in the ways that numerical libraries do. No loop calls libc.
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

#define WORKERS 2
#define STOP (-1)

#ifdef __aarch64__
#define RELAX "yield"
#else
#define RELAX "pause"
#endif

static pthread_t workers[WORKERS];
static atomic_long slots[WORKERS]; // a worker's job, or 0
static atomic_bool submitting;
static atomic_long total;

static void *work(void *own_slot) {
    atomic_long *slot = own_slot;
    for (long job = 0; job != STOP; *slot = 0) {
        while (!(job = *slot))
            __asm__ volatile(RELAX);
        total += job == STOP ? 0 : job;
    }
    return 0;
}

// The workers inherit a mask that blocks every signal.
void pool_start(void) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (int i = 0; i < WORKERS; i++)
        pthread_create(&workers[i], 0, work, &slots[i]);
    pthread_sigmask(SIG_SETMASK, &before, 0);
}

// Spins on an exchange, and then in a loop whose registers change as it looks for a free worker.
static atomic_long *submit(long job) {
    while (atomic_exchange(&submitting, true))
        continue;
    int index = 0;
    while (slots[index])
        index = index == WORKERS - 1 ? 0 : index + 1;
    slots[index] = job;
    submitting = false;
    return &slots[index];
}

void pool_add(long first, long second, long third) {
    atomic_long *used[] = {submit(first), submit(second), submit(third)};
    for (int i = 0; i < 3; i++)
        while (*used[i])
            continue;
}

long pool_stop(void) {
    for (int i = 0; i < WORKERS; i++) {
        while (slots[i])
            continue;
        slots[i] = STOP;
        pthread_join(workers[i], 0);
    }
    return total;
}

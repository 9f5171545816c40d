// expect: deadlock
// mentions: inferred
// A lock made of a bare futex, as Rust's is, records no owner. Its guard on the stack gives the owner away.
#include "check.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_int first, second;

static void take(atomic_int *word) {
    while (atomic_exchange(word, 1))
        syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, 1, NULL, NULL, 0);
}

static void give_back(atomic_int *word) {
    *word = 0;
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

static void nest(atomic_int *outer, atomic_int *inner) {
    atomic_int *volatile guard = outer;
    take(guard);
    sched_yield();
    take(inner);
    give_back(inner);
    give_back(guard);
}

static void *reversed(UNUSED void *argument) {
    nest(&second, &first);
    return NULL;
}

int main(void) {
    pthread_t other = spawn(reversed, NULL);
    nest(&first, &second);
    join(other);
}

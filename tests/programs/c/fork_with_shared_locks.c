// expect: clean
// runs: 20
// A lock that processes share, and that the parent holds at a fork, is not the child's: the child waits for
// it.
#include "check.h"
#include <sys/mman.h>
#include <sys/wait.h>

enum kind { WRITER, READER, MUTEX, SPINLOCK, KIND_COUNT };

static struct {
    pthread_rwlock_t rwlock;
    pthread_mutex_t mutex;
    pthread_spinlock_t spinlock;
    bool is_released;
} * shared;

static int take(enum kind kind) {
    return kind == WRITER   ? pthread_rwlock_wrlock(&shared->rwlock)
           : kind == READER ? pthread_rwlock_rdlock(&shared->rwlock)
           : kind == MUTEX  ? pthread_mutex_lock(&shared->mutex)
                            : pthread_spin_lock(&shared->spinlock);
}

static int give(enum kind kind) {
    return kind == MUTEX      ? pthread_mutex_unlock(&shared->mutex)
           : kind == SPINLOCK ? pthread_spin_unlock(&shared->spinlock)
                              : pthread_rwlock_unlock(&shared->rwlock);
}

int main(void) {
    pthread_rwlockattr_t for_rwlock;
    pthread_mutexattr_t for_mutex;
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    OK(pthread_rwlockattr_init(&for_rwlock));
    OK(pthread_rwlockattr_setpshared(&for_rwlock, PTHREAD_PROCESS_SHARED));
    OK(pthread_rwlock_init(&shared->rwlock, &for_rwlock));
    OK(pthread_mutexattr_init(&for_mutex));
    OK(pthread_mutexattr_setpshared(&for_mutex, PTHREAD_PROCESS_SHARED));
    OK(pthread_mutex_init(&shared->mutex, &for_mutex));
    OK(pthread_spin_init(&shared->spinlock, PTHREAD_PROCESS_SHARED));
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        OK(take(kind));
        shared->is_released = false;
        if (fork() == 0) {
            OK(take(kind == READER ? WRITER : kind));
            CHECK(shared->is_released);
            _exit(give(kind));
        }
        usleep(10000);
        shared->is_released = true;
        OK(give(kind));
        int status;
        CHECK(wait(&status) > 0 && status == 0);
    }
}

// expect: clean
// The kernel knows the owner of these mutexes by its thread id, which a fork of the snapshot changes.
#include "check.h"

static pthread_mutex_t inheriting, robust;

static void *work(UNUSED void *argument) {
    lock(&inheriting);
    unlock(&inheriting);
    lock(&robust);
    unlock(&robust);
    return NULL;
}

int main(void) {
    pthread_mutexattr_t attributes;
    OK(pthread_mutexattr_init(&attributes));
    OK(pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT));
    OK(pthread_mutex_init(&inheriting, &attributes));
    OK(pthread_mutexattr_init(&attributes));
    OK(pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST));
    OK(pthread_mutex_init(&robust, &attributes));
    lock(&inheriting);
    lock(&robust);
    pthread_t worker = spawn(work, NULL);
    unlock(&inheriting);
    unlock(&robust);
    join(worker);
}

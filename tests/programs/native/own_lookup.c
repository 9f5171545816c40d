/* Starts a background thread as jemalloc does, through the pthread_create() that comes after its own library.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

static void *rest(void *unused) {
    for (;;)
        sleep(1);
    return unused;
}

__attribute__((constructor)) static void start(void) {
    __typeof__(&pthread_create) create = dlsym(RTLD_NEXT, "pthread_create");
    pthread_t thread;
    create(&thread, NULL, rest, NULL);
}

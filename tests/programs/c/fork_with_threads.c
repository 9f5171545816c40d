// expect: clean
// The child has only the forking thread, and can start its own.
#include "check.h"
#include <sys/wait.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int counter;

static void take(void) {
    lock(&mutex);
}

static void release(void) {
    unlock(&mutex);
}

static void *work(UNUSED void *argument) {
    take();
    slow_increment(&counter);
    release();
    return NULL;
}

int main(void) {
    OK(pthread_atfork(take, release, release));
    pthread_t worker = spawn(work, NULL);
    pid_t child = fork();
    if (child == 0) {
        counter = 0;
        run_threads(2, work);
        _exit(counter == 2 ? 0 : 1);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    join(worker);
    CHECK(counter == 1);
}

// expect: clean
// A handler calls exit() on a thread that was waiting, and an exit handler then stops and joins a worker.
#include "check.h"

#include <signal.h>

static pthread_t worker;
static sem_t stop;

static void *work(void *main_thread) {
    sleep(1);
    // NOLINTNEXTLINE(bugprone-bad-signal-to-kill-thread): it has a handler
    OK(pthread_kill(*(pthread_t *)main_thread, SIGTERM));
    OK(sem_wait(&stop));
    return NULL;
}

static void stop_worker(void) {
    OK(sem_post(&stop));
    join(worker);
}

static void leave(UNUSED int signal) {
    exit(0); // NOLINT(bugprone-signal-handler): real programs do it
}

int main(void) {
    pthread_t self = pthread_self();
    OK(sem_init(&stop, 0, 0));
    atexit(stop_worker);
    signal(SIGTERM, leave);
    worker = spawn(work, &self);
    pause();
    return 1;
}

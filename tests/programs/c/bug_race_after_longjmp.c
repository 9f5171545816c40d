// expect: crash
// summary: counter == 2
// The classic timeout jumps out of a blocking read, once while the thread idles and once while it is parked.
// The race after that is found only if the thread is still under control.
#include "check.h"

#include <setjmp.h>
#include <signal.h>

static sigjmp_buf timeout;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int counter, ends[2];

static void jump_out(UNUSED int signal) {
    siglongjmp(timeout, 1);
}

static void read_until_alarm(void) {
    char byte;
    if (sigsetjmp(timeout, 1))
        return;
    alarm(1);
    CHECK(read(ends[0], &byte, 1) == 1);
}

static void *doze(UNUSED void *argument) {
    usleep(500000);
    sleep(1);
    return NULL;
}

static void *increment(UNUSED void *argument) {
    lock(&mutex);
    int seen = counter;
    unlock(&mutex);
    lock(&mutex);
    counter = seen + 1;
    unlock(&mutex);
    return NULL;
}

int main(void) {
    pthread_t dozer = spawn(doze, NULL);
    OK(pipe(ends));
    signal(SIGALRM, jump_out);
    read_until_alarm();
    join(dozer);
    read_until_alarm();
    run_threads(2, increment);
    CHECK(counter == 2);
}

// expect: clean
// runs: 15
// A profiler's signals come from the kernel at any instruction, and their handler calls wrapped functions.
#include "check.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/time.h>

#define ROUNDS 20000

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static sem_t samples;
static int sink, turn;

static void take_sample(UNUSED int signal) {
    int saved_errno = errno; // NOLINT(bugprone-signal-handler): a handler must save it
    CHECK(write(sink, "x", 1) == 1);
    sem_post(&samples);
    errno = saved_errno; // NOLINT(bugprone-signal-handler)
}

static void *take_turns(void *index) {
    for (int i = 0; i < ROUNDS; i++) {
        lock(&mutex);
        while (turn % 2 != (intptr_t)index)
            OK(pthread_cond_wait(&changed, &mutex));
        turn++;
        OK(pthread_cond_signal(&changed));
        unlock(&mutex);
    }
    return NULL;
}

static void *profile(void *index) {
    OK(setitimer(ITIMER_PROF, &(struct itimerval){{0, 100}, {0, 100}}, NULL));
    return take_turns(index);
}

int main(void) {
    sink = open("/dev/null", O_WRONLY);
    OK(sem_init(&samples, 0, 0));
    signal(SIGPROF, take_sample);
    run_threads(2, profile);
    CHECK(turn == 2 * ROUNDS);
}

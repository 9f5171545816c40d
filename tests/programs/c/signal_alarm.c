// expect: clean
// runs: 3
// The only thread waits for a signal, but a pending alarm will send one: no deadlock.
#include "check.h"
#include <signal.h>

static volatile sig_atomic_t rang;

static void ring(UNUSED int number) {
    rang = 1;
}

int main(void) {
    sigset_t blocked, none;
    sigemptyset(&none);
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGALRM);
    OK(sigprocmask(SIG_BLOCK, &blocked, NULL));
    OK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = ring}, NULL));

    struct timespec deadline = after(CLOCK_MONOTONIC, SECOND);
    alarm(1);
    CHECK(sigsuspend(&none) == -1 && errno == EINTR);
    CHECK(rang && reached(CLOCK_MONOTONIC, deadline));
}

// expect: clean
#include "check.h"
#include <signal.h>

static sigset_t wanted;

static void *await_signal(UNUSED void *argument) {
    int received;
    OK(sigwait(&wanted, &received));
    CHECK(received == SIGUSR1);
    return NULL;
}

int main(void) {
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    OK(pthread_sigmask(SIG_BLOCK, &wanted, NULL));

    pthread_t waiter = spawn(await_signal, NULL);
    OK(pthread_kill(waiter, SIGUSR1));
    join(waiter);

    waiter = spawn(await_signal, NULL);
    OK(kill(getpid(), SIGUSR1));
    join(waiter);
}

// expect: clean
// runs: 20
// The only thread is blocked, but a timer's signal handler will post.
#include "check.h"
#include <signal.h>
#include <sys/time.h>

static sem_t rang;

static void ring(UNUSED int number) {
    sem_post(&rang);
}

int main(void) {
    OK(sem_init(&rang, 0, 0));
    OK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = ring}, NULL));
    OK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 5000}, NULL));
    while (sem_wait(&rang) != 0)
        CHECK(errno == EINTR);
}

// expect: clean
// exact: yes
// A signalfd shows a signal that is sent to one thread only to that thread, in read() as in epoll_wait().
#include "check.h"
#include <signal.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>

static int signals, epoll;

static void *take_signal(void *with_epoll) {
    struct signalfd_siginfo info;
    CHECK(!with_epoll || epoll_wait(epoll, &(struct epoll_event){0}, 1, -1) == 1);
    CHECK(read(signals, &info, sizeof info) == sizeof info && info.ssi_signo == SIGUSR1);
    return NULL;
}

int main(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    OK(sigprocmask(SIG_BLOCK, &set, NULL));
    signals = signalfd(-1, &set, 0);
    epoll = epoll_create1(0);
    OK(epoll_ctl(epoll, EPOLL_CTL_ADD, signals, &(struct epoll_event){.events = EPOLLIN}));
    for (intptr_t with_epoll = 0; with_epoll < 2; with_epoll++) {
        pthread_t thread = spawn(take_signal, (void *)with_epoll);
        sleep(1);
        OK(pthread_kill(thread, SIGUSR1));
        join(thread);
    }
}

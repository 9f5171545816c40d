// expect: clean
// exact: yes
// Each of these calls is a cancellation point, whether the request comes before it or during it.
#include "check.h"
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum call { WAITPID, WAITID, READ, RECEIVE, SEND, POLL, SELECT, EPOLL, SLEEP, SEMAPHORE, PAUSE, CALL_COUNT };

static int ends[2], epoll;
static sem_t empty;
static char bytes[1 << 20];

static void *wait_in(void *call) {
    switch ((enum call)(intptr_t)call) {
    case WAITPID:
        return (void *)(intptr_t)waitpid(-1, NULL, 0);
    case WAITID:
        return (void *)(intptr_t)waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED);
    case READ:
        return (void *)read(ends[0], bytes, 1);
    case RECEIVE:
        return (void *)recv(ends[0], bytes, 1, 0);
    case SEND:
        return (void *)send(ends[0], bytes, sizeof bytes, 0);
    case POLL:
        return (void *)(intptr_t)poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, -1);
    case SELECT:
        return (void *)(intptr_t)select(0, NULL, NULL, NULL, NULL);
    case EPOLL:
        return (void *)(intptr_t)epoll_wait(epoll, &(struct epoll_event){0}, 1, -1);
    case SLEEP:
        return (void *)(intptr_t)sleep(3600);
    case SEMAPHORE:
        return (void *)(intptr_t)sem_wait(&empty);
    default:
        return (void *)(intptr_t)pause();
    }
}

int main(void) {
    pid_t child = fork();
    if (child == 0)
        for (;;)
            pause();
    OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    OK(sem_init(&empty, 0, 0));
    epoll = epoll_create1(0);
    for (intptr_t call = 0; call < CALL_COUNT; call++) {
        pthread_t thread = spawn(wait_in, (void *)call);
        sched_yield();
        OK(pthread_cancel(thread));
        CHECK(join(thread) == PTHREAD_CANCELED);
    }
    OK(kill(child, SIGKILL));
    CHECK(wait(NULL) == child);
}

// expect: clean
// exact: yes
// The least stack that a thread may have is enough to wait in, whether glibc or the program provides it.
#include "check.h"
#include <limits.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/select.h>

static int ends[2], epoll;

static void *wait_in_vain(UNUSED void *argument) {
    fd_set set;
    FD_ZERO(&set);
    FD_SET(ends[0], &set);
    OK(epoll_wait(epoll, &(struct epoll_event){0}, 1, 20));
    OK(select(FD_SETSIZE, &set, NULL, NULL, &(struct timeval){.tv_usec = 20000}));
    return NULL;
}

static void run_with(const pthread_attr_t *attributes) {
    pthread_t thread;
    OK(pthread_create(&thread, attributes, wait_in_vain, NULL));
    join(thread);
}

int main(void) {
    OK(pipe(ends));
    epoll = epoll_create1(0);
    OK(epoll_ctl(epoll, EPOLL_CTL_ADD, ends[0], &(struct epoll_event){.events = EPOLLIN}));
    pthread_attr_t attributes;
    OK(pthread_attr_init(&attributes));
    OK(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN));
    run_with(&attributes);

    size_t guard = getpagesize();
    char *memory =
        mmap(NULL, guard + PTHREAD_STACK_MIN, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    OK(mprotect(memory, guard, PROT_NONE));
    OK(pthread_attr_setstack(&attributes, memory + guard, PTHREAD_STACK_MIN));
    run_with(&attributes);
}

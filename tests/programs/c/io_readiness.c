// expect: clean
// poll, select and epoll each time out on an idle pipe, and wake when another thread writes to it.
#include "check.h"
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

static int ends[2];

// These three return how many descriptors are ready. A negative timeout means none.
static int with_poll(int milliseconds) {
    return poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, milliseconds);
}

static int with_select(int milliseconds) {
    fd_set readable;
    FD_ZERO(&readable);
    FD_SET(ends[0], &readable);
    struct timeval timeout = {.tv_usec = milliseconds * 1000};
    int ready = select(ends[0] + 1, &readable, NULL, NULL, milliseconds < 0 ? NULL : &timeout);
    CHECK(FD_ISSET(ends[0], &readable) == (ready == 1));
    return ready;
}

static int with_epoll(int milliseconds) {
    int poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};
    OK(epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &event));
    int ready = epoll_wait(poller, &event, 1, milliseconds);
    OK(close(poller));
    return ready;
}

static void *poke(UNUSED void *argument) {
    CHECK(write(ends[1], "x", 1) == 1);
    return NULL;
}

static void exercise(int (*wait_for_pipe)(int)) {
    struct timespec deadline = after(CLOCK_MONOTONIC, 2 * MILLISECOND);
    CHECK(wait_for_pipe(2) == 0 && reached(CLOCK_MONOTONIC, deadline));
    pthread_t writer = spawn(poke, NULL);
    CHECK(wait_for_pipe(-1) == 1);
    char byte;
    CHECK(read(ends[0], &byte, 1) == 1);
    join(writer);
}

int main(void) {
    OK(pipe(ends));
    exercise(with_poll);
    exercise(with_select);
    exercise(with_epoll);
}

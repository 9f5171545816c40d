// expect: clean
// exact: yes
// The less common ways to wait for a socket are under control too, and so are those of _FORTIFY_SOURCE.
#undef _FORTIFY_SOURCE
#define _FORTIFY_SOURCE 2
#include "check.h"
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>

enum call { CHECKED_RECVFROM, CHECKED_PPOLL, EPOLL_PWAIT2, RECVMMSG, RECVMSG_ALL, CALL_COUNT };

static int ends[2], epoll;
static volatile size_t one = 1; // The compiler must not know it, or it would drop the checks.

static void *receive_two_bytes(void *argument) {
    enum call call = (intptr_t)argument;
    char bytes[2] = "";
    struct pollfd set[2] = {{ends[0], POLLIN, 0}};
    struct iovec parts[] = {{bytes, 1}, {bytes + 1, 1}};
    struct mmsghdr messages[] = {{.msg_hdr = {.msg_iov = parts, .msg_iovlen = 1}},
                                 {.msg_hdr = {.msg_iov = parts + 1, .msg_iovlen = 1}}};
    if (call == CHECKED_PPOLL)
        CHECK(ppoll(set, one, NULL, NULL) == 1);
    if (call == EPOLL_PWAIT2)
        CHECK(syscall(SYS_epoll_pwait2, epoll, &(struct epoll_event){0}, 1, NULL, NULL, 0) == 1);
    if (call == RECVMMSG)
        CHECK(recvmmsg(ends[0], messages, 2, 0, NULL) == 2);
    else if (call == RECVMSG_ALL)
        CHECK(recvmsg(ends[0], &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_WAITALL) == 2);
    else
        CHECK(recvfrom(ends[0], bytes, one, 0, NULL, NULL) == 1 && read(ends[0], bytes + 1, 1) == 1);
    CHECK(bytes[0] == 'a' && bytes[1] == 'b');
    return NULL;
}

static void send_later(char *byte) {
    sleep(1);
    struct mmsghdr message = {.msg_hdr = {.msg_iov = &(struct iovec){byte, 1}, .msg_iovlen = 1}};
    CHECK(sendmmsg(ends[1], &message, 1, 0) == 1 && message.msg_len == 1);
}

// Calls that the kernel refuses do not wait first.
static void make_wrong_calls(void) {
    int pipe_ends[2];
    char byte;
    OK(pipe(pipe_ends));
    CHECK(recv(pipe_ends[0], &byte, 1, 0) == -1 && errno == ENOTSOCK);
    CHECK(accept(ends[0], NULL, NULL) == -1 && errno == EINVAL);
    CHECK(epoll_wait(pipe_ends[0], &(struct epoll_event){0}, 1, -1) == -1 && errno == EINVAL);
    CHECK(ppoll(NULL, 0, &(struct timespec){-1, 0}, NULL) == -1 && errno == EINVAL);
}

int main(void) {
    OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    epoll = epoll_create1(0);
    OK(epoll_ctl(epoll, EPOLL_CTL_ADD, ends[0], &(struct epoll_event){.events = EPOLLIN}));
    for (intptr_t call = 0; call < CALL_COUNT; call++) {
        pthread_t thread = spawn(receive_two_bytes, (void *)call);
        send_later("a");
        send_later("b");
        join(thread);
    }
    make_wrong_calls();
}

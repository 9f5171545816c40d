/* Waiting for descriptors: poll, select, epoll, and what the calls in io.c need. */
#include "runtime/intercept/intercept.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#define MAX_EPOLL_NESTING 4

static enum gs_reach wider(enum gs_reach a, enum gs_reach b) {
    return a > b ? a : b;
}

static enum gs_reach reach_of_socket(int fd) {
    struct sockaddr_storage address = {0};
    socklen_t own = sizeof address, peer = sizeof address;
    gs_syscall(SYS_getsockname, fd, &address, &own);
    /* Only the two ends of a socketpair() both lack a name. */
    bool paired = address.ss_family == AF_UNIX && own == sizeof(sa_family_t) &&
                  gs_syscall(SYS_getpeername, fd, &address, &peer) == 0 && peer == sizeof(sa_family_t);
    return paired ? GS_REACH_FAMILY : GS_REACH_WORLD;
}

static enum gs_reach reach_of(int fd, int depth) {
    char path[48], text[8192] = "";
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    gs_syscall(SYS_readlinkat, AT_FDCWD, path, text, 64);
    if (fd < 0 || strncmp(text, "pipe:", 5) == 0 || strstr(text, ":[eventfd]") || strstr(text, "pidfd"))
        return GS_REACH_FAMILY;
    if (strncmp(text, "socket:", 7) == 0)
        return reach_of_socket(fd);
    if (!strstr(text, ":[eventpoll]") || depth == MAX_EPOLL_NESTING)
        return GS_REACH_WORLD;
    snprintf(path, sizeof path, "/proc/self/fdinfo/%d", fd);
    enum gs_reach reach =
        gs_read_file(path, text, sizeof text) + 1 < sizeof text ? GS_REACH_FAMILY : GS_REACH_WORLD;
    for (const char *at = text; (at = strstr(at, "tfd:")); at++)
        reach = wider(reach, reach_of(atoi(at + 4), depth + 1));
    return reach;
}

static enum gs_reach reach_of_set(const struct gs_wait *wait) {
    const struct pollfd *set = wait->data;
    enum gs_reach reach = GS_REACH_PROCESS;
    for (long i = 0; i < wait->detail[0] && reach != GS_REACH_WORLD; i++)
        reach = wider(reach, reach_of(set[i].fd, 0));
    return reach;
}

static bool any_ready(const struct gs_wait *wait) {
    return gs_syscall(SYS_ppoll, wait->data, wait->detail[0], &(struct timespec){0}) != 0;
}

static enum gs_woke await_set(struct gs_thread *self, struct pollfd *set, nfds_t count, uint64_t deadline,
                              bool restartable) {
    struct gs_wait wait = {.kind = GS_WAIT_IO,
                           .deadline = deadline,
                           .interruptible = true,
                           .restartable = restartable,
                           .is_over = count ? any_ready : NULL,
                           .reach = reach_of_set,
                           .detail = {(long)count},
                           .data = set};
    enum gs_woke woke = GS_WOKEN;
    for (pthread_testcancel(); woke == GS_WOKEN && !any_ready(&wait); pthread_testcancel())
        woke = gs_block(self, &wait);
    return woke;
}

bool gs_await_descriptor(struct gs_thread *self, int fd, short events) {
    struct pollfd one = {fd, events, 0};
    if (fd < 0 || gs_syscall(SYS_ppoll, &one, 1, &(struct timespec){0}) != 0)
        return true;
    long flags = gs_syscall(SYS_fcntl, fd, F_GETFL);
    if ((flags & O_NONBLOCK) || (flags & O_ACCMODE) == (events == POLLIN ? O_WRONLY : O_RDONLY))
        return true;
    struct timeval limit = {0};
    socklen_t size = sizeof limit;
    gs_syscall(SYS_getsockopt, fd, SOL_SOCKET, events == POLLIN ? SO_RCVTIMEO : SO_SNDTIMEO, &limit, &size);
    bool timed = limit.tv_sec || limit.tv_usec;
    uint64_t deadline =
        gs_deadline_after(timed ? &(struct timespec){limit.tv_sec, limit.tv_usec * 1000} : NULL);
    enum gs_woke woke = await_set(self, &one, 1, deadline, !timed);
    if (woke != GS_WOKEN)
        errno = woke == GS_TIMED_OUT ? EAGAIN : EINTR;
    return woke == GS_WOKEN;
}

/* Returns false, with errno set, after a signal. The caller then makes its call with no timeout. */
static bool await_events(struct gs_thread *self, struct pollfd *set, nfds_t count,
                         const struct timespec *timeout, const sigset_t *mask, const void *caller) {
    uint64_t deadline = gs_deadline_after(timeout);
    sigset_t old_mask;
    self->signalled = GS_NOT_SIGNALLED;
    if (mask)
        pthread_sigmask(SIG_SETMASK, mask, &old_mask);
    /* Before 3.11, time.sleep(0) is a select() on nothing. */
    gs_point(self, !count && deadline <= gs_clock.now ? GS_EV_YIELD : GS_EV_IO, NULL, caller);
    bool interrupted = await_set(self, set, count, deadline, false) == GS_INTERRUPTED;
    if (mask)
        pthread_sigmask(SIG_SETMASK, &old_mask, NULL);
    if (interrupted)
        errno = EINTR;
    return !interrupted;
}

#define MILLISECONDS(timeout) \
    ((timeout) < 0 ? NULL : &(struct timespec){(timeout) / 1000, (timeout) % 1000 * (long)GS_MILLISECOND})

GS_EXPORT int ppoll(struct pollfd *set, nfds_t count, const struct timespec *timeout, const sigset_t *mask) {
    struct gs_thread *self = gs_controlled();
    if (!self || !gs_timespec_valid(timeout))
        return GS_REAL(ppoll)(set, count, timeout, mask);
    return await_events(self, set, count, timeout, mask, GS_CALLER) ? GS_REAL(poll)(set, count, 0) : -1;
}

GS_EXPORT int poll(struct pollfd *set, nfds_t count, int timeout) {
    return ppoll(set, count, MILLISECONDS(timeout), NULL);
}

GS_EXPORT int __poll_chk(struct pollfd *set, nfds_t count, int timeout, size_t size) {
    if (size / sizeof *set < count)
        abort();
    return poll(set, count, timeout);
}

GS_EXPORT int epoll_pwait(int fd, struct epoll_event *events, int capacity, int timeout,
                          const sigset_t *mask) {
    struct gs_thread *self = gs_controlled();
    if (!self)
        return GS_REAL(epoll_pwait)(fd, events, capacity, timeout, mask);
    if (!await_events(self, &(struct pollfd){fd, POLLIN, 0}, 1, MILLISECONDS(timeout), mask, GS_CALLER))
        return -1;
    return GS_REAL(epoll_pwait)(fd, events, capacity, 0, NULL);
}

GS_EXPORT int epoll_wait(int fd, struct epoll_event *events, int capacity, int timeout) {
    return epoll_pwait(fd, events, capacity, timeout, NULL);
}

GS_EXPORT int pselect(int limit, fd_set *reads, fd_set *writes, fd_set *errors,
                      const struct timespec *timeout, const sigset_t *mask) {
    struct gs_thread *self = gs_controlled();
    if (!self || limit < 0 || limit > FD_SETSIZE || !gs_timespec_valid(timeout))
        return GS_REAL(pselect)(limit, reads, writes, errors, timeout, mask);
    struct pollfd set[limit + 1];
    nfds_t count = 0;
    for (int fd = 0; fd < limit; fd++) {
        short events = (reads && FD_ISSET(fd, reads) ? POLLIN : 0) |
                       (writes && FD_ISSET(fd, writes) ? POLLOUT : 0) |
                       (errors && FD_ISSET(fd, errors) ? POLLPRI : 0);
        if (events)
            set[count++] = (struct pollfd){fd, events, 0};
    }
    if (!await_events(self, set, count, timeout, mask, GS_CALLER))
        return -1;
    return GS_REAL(pselect)(limit, reads, writes, errors, &(struct timespec){0}, NULL);
}

GS_EXPORT int select(int limit, fd_set *reads, fd_set *writes, fd_set *errors, struct timeval *timeout) {
    if (!gs_controlled() || (timeout && (timeout->tv_sec < 0 || timeout->tv_usec < 0)))
        return GS_REAL(select)(limit, reads, writes, errors, timeout);
    if (!timeout)
        return pselect(limit, reads, writes, errors, NULL, NULL);
    struct timespec length = {timeout->tv_sec + timeout->tv_usec / 1000000,
                              timeout->tv_usec % 1000000 * 1000};
    uint64_t deadline = gs_deadline_after(&length);
    int result = pselect(limit, reads, writes, errors, &length, NULL);
    length = gs_time_left(deadline);
    TIMESPEC_TO_TIMEVAL(timeout, &length);
    return result;
}

/* Reading and writing. A call that would block waits in the scheduler until the descriptor is ready. */
#include "runtime/intercept/intercept.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define FILE_LOCK_RECHECK (200 * GS_MICROSECOND)

/* The point before a call, and the wait. Returns false, with errno set, if the call must fail. */
__attribute__((always_inline)) static inline bool prepare(int fd, short events, int flags) {
    struct gs_thread *self = gs_controlled();
    if (!self)
        return true;
    gs_interruptible_point(self, GS_EV_IO, (void *)(intptr_t)(fd + 1), GS_CALLER);
    bool ready = (flags & (MSG_DONTWAIT | MSG_ERRQUEUE | MSG_OOB)) || gs_await_descriptor(self, fd, events);
    gs_sched.io_happened = true;
    return ready;
}

static bool would_block(int fd, int flags) {
    return gs_controlled() && !(flags & MSG_DONTWAIT) && !(gs_syscall(SYS_fcntl, fd, F_GETFL) & O_NONBLOCK);
}

static bool await_more(int fd, short events) {
    gs_sched.io_happened = true;
    return !gs_controlled() || gs_await_descriptor(gs_self, fd, events);
}

/* A blocking send returns only when all is sent, and the reader may be one of our threads. */
static ssize_t send_all(int fd, const char *data, size_t size, int flags, const struct sockaddr *to,
                        socklen_t to_size) {
    size_t done = 0;
    ssize_t sent;
    do {
        sent = GS_REAL(sendto)(fd, data + done, size - done, flags | MSG_DONTWAIT, to, to_size);
        done += sent > 0 ? sent : 0;
    } while (done < size && (sent >= 0 || errno == EAGAIN) && await_more(fd, POLLOUT));
    return done || sent == 0 ? (ssize_t)done : -1;
}

/* A pipe that polls as writable takes PIPE_BUF bytes at least; newer kernels let us simply try. */
static ssize_t fill_pipe(int fd, const char *data, size_t size) {
    size_t done = 0;
    ssize_t written;
    do {
        written = pwritev2(fd, &(struct iovec){(char *)data + done, size - done}, 1, -1, RWF_NOWAIT);
        if (written < 0 && errno == EOPNOTSUPP && await_more(fd, POLLOUT))
            written = GS_REAL(write)(fd, data + done, size - done < PIPE_BUF ? size - done : PIPE_BUF);
        done += written > 0 ? written : 0;
    } while (done < size && (written > 0 || errno == EAGAIN) && await_more(fd, POLLOUT));
    return done ? (ssize_t)done : -1;
}

/* A pipe or socket polls as full long before it is, and a writer must not wait sooner than it really would.
 */
static ssize_t write_patiently(int fd, const void *data, size_t size) {
    struct pollfd one = {fd, POLLOUT, 0};
    struct stat file = {0};
    bool fits = size <= PIPE_BUF && gs_syscall(SYS_ppoll, &one, 1, &(struct timespec){0}) != 0;
    if (!fits && would_block(fd, 0))
        gs_syscall(SYS_fstat, fd, &file);
    return S_ISSOCK(file.st_mode)   ? send_all(fd, data, size, 0, NULL, 0)
           : S_ISFIFO(file.st_mode) ? fill_pipe(fd, data, size)
                                    : GS_REAL(write)(fd, data, size);
}

GS_EXPORT ssize_t write(int fd, const void *data, size_t size) {
    prepare(fd, POLLOUT, MSG_DONTWAIT);
    return size && gs_controlled() ? write_patiently(fd, data, size) : GS_REAL(write)(fd, data, size);
}

GS_EXPORT ssize_t writev(int fd, const struct iovec *parts, int count) {
    return prepare(fd, POLLOUT, 0) ? GS_REAL(writev)(fd, parts, count) : -1;
}

GS_EXPORT ssize_t sendto(int fd, const void *data, size_t size, int flags, __CONST_SOCKADDR_ARG to,
                         socklen_t to_size) {
    prepare(fd, POLLOUT, MSG_DONTWAIT);
    return would_block(fd, flags) ? send_all(fd, data, size, flags, to.__sockaddr__, to_size)
                                  : GS_REAL(sendto)(fd, data, size, flags, to, to_size);
}

GS_EXPORT ssize_t send(int fd, const void *data, size_t size, int flags) {
    return sendto(fd, data, size, flags, (const struct sockaddr *)NULL, 0);
}

GS_EXPORT ssize_t sendmsg(int fd, const struct msghdr *message, int flags) {
    return prepare(fd, POLLOUT, flags) ? GS_REAL(sendmsg)(fd, message, flags) : -1;
}

GS_EXPORT ssize_t read(int fd, void *data, size_t size) {
    return prepare(fd, POLLIN, size ? 0 : MSG_DONTWAIT) ? GS_REAL(read)(fd, data, size) : -1;
}

GS_EXPORT ssize_t readv(int fd, const struct iovec *parts, int count) {
    return prepare(fd, POLLIN, 0) ? GS_REAL(readv)(fd, parts, count) : -1;
}

GS_EXPORT ssize_t recvfrom(int fd, void *data, size_t size, int flags, __SOCKADDR_ARG from,
                           socklen_t *from_size) {
    if (!prepare(fd, POLLIN, flags))
        return -1;
    int type = 0;
    if ((flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL && would_block(fd, flags))
        gs_syscall(SYS_getsockopt, fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    if (type != SOCK_STREAM)
        return GS_REAL(recvfrom)(fd, data, size, flags, from, from_size);
    size_t done = 0;
    ssize_t got;
    do {
        got = GS_REAL(recvfrom)(fd, (char *)data + done, size - done, flags & ~MSG_WAITALL, from, from_size);
        done += got > 0 ? got : 0;
    } while (done < size && got > 0 && await_more(fd, POLLIN));
    return done ? (ssize_t)done : got;
}

GS_EXPORT ssize_t recv(int fd, void *data, size_t size, int flags) {
    return recvfrom(fd, data, size, flags, (struct sockaddr *)NULL, NULL);
}

GS_EXPORT ssize_t recvmsg(int fd, struct msghdr *message, int flags) {
    return prepare(fd, POLLIN, flags) ? GS_REAL(recvmsg)(fd, message, flags) : -1;
}

/* What _FORTIFY_SOURCE makes of the calls above. */
static size_t checked(size_t size, size_t capacity) {
    if (size > capacity)
        abort();
    return size;
}

GS_EXPORT ssize_t __read_chk(int fd, void *data, size_t size, size_t capacity) {
    return read(fd, data, checked(size, capacity));
}

GS_EXPORT ssize_t __recv_chk(int fd, void *data, size_t size, size_t capacity, int flags) {
    return recv(fd, data, checked(size, capacity), flags);
}

GS_EXPORT int eventfd_read(int fd, eventfd_t *value) {
    return read(fd, value, sizeof *value) == sizeof *value ? 0 : -1;
}

GS_EXPORT int eventfd_write(int fd, eventfd_t value) {
    return write(fd, &value, sizeof value) == sizeof value ? 0 : -1;
}

GS_EXPORT int accept4(int fd, __SOCKADDR_ARG peer, socklen_t *size, int flags) {
    return prepare(fd, POLLIN, 0) ? GS_REAL(accept4)(fd, peer, size, flags) : -1;
}

GS_EXPORT int accept(int fd, __SOCKADDR_ARG peer, socklen_t *size) {
    return accept4(fd, peer, size, 0);
}

GS_EXPORT int connect(int fd, __CONST_SOCKADDR_ARG peer, socklen_t size) {
    prepare(fd, POLLOUT, MSG_DONTWAIT);
    return GS_REAL(connect)(fd, peer, size);
}

GS_EXPORT int shutdown(int fd, int how) {
    prepare(fd, POLLOUT, MSG_DONTWAIT);
    return GS_REAL(shutdown)(fd, how);
}

GS_EXPORT int close(int fd) {
    if (gs_controlled())
        gs_sched.io_happened = true;
    return GS_REAL(close)(fd);
}

/* Nothing tells us when a file lock comes free, so the waiter tries again and again. */
GS_EXPORT int flock(int fd, int operation) {
    prepare(fd, POLLIN, MSG_DONTWAIT);
    if (!gs_controlled() || (operation & (LOCK_NB | LOCK_UN)))
        return GS_REAL(flock)(fd, operation);
    int result;
    while ((result = GS_REAL(flock)(fd, operation | LOCK_NB)) != 0 && errno == EWOULDBLOCK)
        if (nanosleep(&(struct timespec){0, FILE_LOCK_RECHECK}, NULL) != 0)
            break;
    return result;
}

/* Caches are filled by renaming a finished file into place, and change the steps of later processes. */
GS_EXPORT int rename(const char *from, const char *to) {
    const char *scratch = getenv("TMPDIR");
    if (gs.channel && !(scratch && strncmp(to, scratch, strlen(scratch)) == 0))
        gs.channel->wrote_cache = true;
    return GS_REAL(rename)(from, to);
}

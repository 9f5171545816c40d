/* Writing and sending. A blocking call returns only when all is written, and the reader may be one of our
 * threads. So it is made in pieces that do not block, with waits in the scheduler between them. */
#include "runtime/intercept/descriptors.h"
#include "runtime/intercept/file_log.h"
#include "runtime/intercept/parts.h"
#include "runtime/intercept/sockets.h"
#include "runtime/intercept/stamps.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#define RETRY_INTERVAL (200 * GS_MICROSECOND) /* where nothing tells us when to try again */

static bool is_blocking(int fd) {
    return !(gs_syscall(SYS_fcntl, fd, F_GETFL) & O_NONBLOCK);
}

bool gs_await_retry(struct gs_thread *self) {
    struct gs_wait wait = {.kind = GS_WAIT_SLEEP,
                           .deadline = gs_clock.now + RETRY_INTERVAL,
                           .interruptible = true,
                           .restartable = true};
    gs_interruptible_point(self, GS_EV_SLEEP, NULL, NULL);
    if (gs_block(self, &wait) != GS_INTERRUPTED)
        return true;
    errno = EINTR;
    return false;
}

/* A datagram socket that is not connected polls as writable, however full its receiver is. */
static bool await_room(struct gs_call *call, bool was_refused) {
    gs_sched.io_happened = true;
    return was_refused && gs_is_ready(call->fd, POLLOUT) ? gs_await_retry(gs_self)
                                                         : gs_await_call(gs_self, call, POLLOUT);
}

static ssize_t try_socket(struct gs_call *call, const struct msghdr *message, int flags) {
    return GS_REAL(sendmsg)(call->fd, message, flags | MSG_DONTWAIT);
}

/* Newer kernels let us simply try. Otherwise, a pipe that polls as writable takes PIPE_BUF bytes at least. */
static ssize_t try_pipe(struct gs_call *call, const struct msghdr *message, int flags) {
    (void)flags;
    const struct iovec *parts = message->msg_iov;
    ssize_t written = pwritev2(call->fd, parts, (int)message->msg_iovlen, -1, RWF_NOWAIT);
    if (written >= 0 || errno != EOPNOTSUPP)
        return written;
    if (!await_room(call, false))
        return -1;
    if (gs_size_of_parts(parts, message->msg_iovlen) <= PIPE_BUF)
        return GS_REAL(writev)(call->fd, parts, (int)message->msg_iovlen);
    while (!parts->iov_len)
        parts++;
    return GS_REAL(write)(call->fd, parts->iov_base, parts->iov_len < PIPE_BUF ? parts->iov_len : PIPE_BUF);
}

static ssize_t send_all(struct gs_call *call, const struct msghdr *message, int flags,
                        ssize_t (*try)(struct gs_call *, const struct msghdr *, int)) {
    size_t size = gs_size_of_parts(message->msg_iov, message->msg_iovlen), done = 0;
    int saved_errno = errno;
    ssize_t sent;
    do {
        struct iovec half;
        struct msghdr rest = gs_rest_of(message, done, &half);
        /* A call that has sent something reports that, and raises no SIGPIPE. */
        sent = try(call, &rest, flags | (done ? MSG_NOSIGNAL : 0));
        done += sent > 0 ? sent : 0;
    } while ((sent < 0 ? errno == EAGAIN : done < size) && await_room(call, sent < 0));
    gs_sched.io_happened = true;
    if (!done && sent < 0)
        return -1;
    errno = saved_errno;
    return (ssize_t)done;
}

/* A pipe or socket polls as full long before it is, and a writer must not wait sooner than it really would.
 */
static ssize_t write_parts(int fd, const struct iovec *parts, int count) {
    GS_CALL(call, fd, GS_NEEDS_ANY);
    struct msghdr message = {.msg_iov = (struct iovec *)parts, .msg_iovlen = count};
    struct stat file = {0};
    gs_note_descriptor(fd, GS_FILE_WRITE);
    bool fits = gs_size_of_parts(parts, count) <= PIPE_BUF && gs_is_ready(fd, POLLOUT);
    if (!fits && is_blocking(fd))
        gs_syscall(SYS_fstat, fd, &file);
    if (S_ISSOCK(file.st_mode) || S_ISFIFO(file.st_mode))
        return send_all(&call, &message, 0, S_ISSOCK(file.st_mode) ? try_socket : try_pipe);
    if (file.st_mode && !S_ISREG(file.st_mode) && !gs_await_call(gs_self, &call, POLLOUT))
        return -1;
    /* Some devices take each part as a write of its own, or take no lists at all. */
    ssize_t written = count == 1 ? GS_REAL(write)(call.fd, parts->iov_base, parts->iov_len)
                                 : GS_REAL(writev)(call.fd, parts, count);
    if (written > 0 && fd > STDERR_FILENO && !call.is_duplicate && gs_stamps_are_virtual())
        gs_stamps_note_write(fd);
    return written;
}

GS_EXPORT ssize_t write(int fd, const void *data, size_t size) {
    return gs_io_point(fd) && size ? write_parts(fd, &(struct iovec){(void *)data, size}, 1)
                                   : GS_REAL(write)(fd, data, size);
}

GS_EXPORT ssize_t writev(int fd, const struct iovec *parts, int count) {
    return gs_io_point(fd) && gs_size_of_parts(parts, count) ? write_parts(fd, parts, count)
                                                             : GS_REAL(writev)(fd, parts, count);
}

GS_EXPORT int eventfd_write(int fd, eventfd_t value) {
    return write(fd, &value, sizeof value) == sizeof value ? 0 : -1;
}

/* The point before a send. Returns whether the call could block a controlled thread. */
__attribute__((always_inline)) static inline bool prepare_to_send(int fd, int flags) {
    return gs_io_point(fd) && !(flags & (MSG_DONTWAIT | MSG_FASTOPEN)) && is_blocking(fd);
}

GS_EXPORT ssize_t sendto(int fd, const void *data, size_t size, int flags, __CONST_SOCKADDR_ARG to,
                         socklen_t to_size) {
    GS_CALL(call, fd, GS_NEEDS_SOCKET);
    struct msghdr message = {.msg_name = (void *)to.__sockaddr__,
                             .msg_namelen = to_size,
                             .msg_iov = &(struct iovec){(void *)data, size},
                             .msg_iovlen = 1};
    gs_socket_sends_to(fd, message.msg_name, to_size);
    return prepare_to_send(fd, flags) ? send_all(&call, &message, flags, try_socket)
                                      : GS_REAL(sendto)(fd, data, size, flags, to, to_size);
}

GS_EXPORT ssize_t send(int fd, const void *data, size_t size, int flags) {
    return sendto(fd, data, size, flags, (const struct sockaddr *)NULL, 0);
}

GS_EXPORT ssize_t sendmsg(int fd, const struct msghdr *message, int flags) {
    GS_CALL(call, fd, GS_NEEDS_SOCKET);
    if (message)
        gs_socket_sends_to(fd, message->msg_name, message->msg_namelen);
    return prepare_to_send(fd, flags) && message ? send_all(&call, message, flags, try_socket)
                                                 : GS_REAL(sendmsg)(fd, message, flags);
}

GS_EXPORT int sendmmsg(int fd, struct mmsghdr *messages, unsigned count, int flags) {
    GS_CALL(call, fd, GS_NEEDS_SOCKET);
    for (unsigned i = 0; messages && i < count && i < IOV_MAX; i++)
        gs_socket_sends_to(fd, messages[i].msg_hdr.msg_name, messages[i].msg_hdr.msg_namelen);
    if (!prepare_to_send(fd, flags) || !count || !messages)
        return GS_REAL(sendmmsg)(fd, messages, count, flags);
    unsigned done = 0;
    while (done < count && done < IOV_MAX) {
        const struct msghdr *message = &messages[done].msg_hdr;
        ssize_t sent = send_all(&call, message, flags, try_socket);
        if (sent < 0)
            break;
        messages[done++].msg_len = sent;
        if ((size_t)sent < gs_size_of_parts(message->msg_iov, message->msg_iovlen))
            break;
    }
    return done ? (int)done : -1;
}

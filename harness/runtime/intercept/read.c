/* Reading, receiving and accepting. A call that would block waits in the scheduler until it would not. */
#include "runtime/intercept/descriptors.h"
#include "runtime/intercept/event_loop.h"
#include "runtime/intercept/file_log.h"
#include "runtime/intercept/parts.h"
#include "runtime/intercept/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define NEVER_WAITING (MSG_DONTWAIT | MSG_ERRQUEUE | MSG_OOB)

/* The point before a call, and the wait. Returns false, with errno set, if the call must fail. */
__attribute__((always_inline)) static inline bool prepare(struct gs_call *call, int flags) {
    struct gs_thread *self = gs_point_before_call(call->fd);
    if (!self)
        return true;
    if (call->needs == GS_NEEDS_ANY)
        gs_note_descriptor(call->fd, GS_FILE_READ);
    bool ready = (flags & NEVER_WAITING) || gs_await_call(self, call, POLLIN);
    gs_sched.io_happened = true;
    gs_forget_arrival(call->fd);
    return ready;
}

static ssize_t after_read(int fd, void *data, ssize_t result) {
    if (gs_timerfd_count && result == sizeof(uint64_t) && gs_may_use_timers())
        gs_timerfd_after_read(fd, data);
    return result;
}

GS_EXPORT ssize_t read(int fd, void *data, size_t size) {
    GS_CALL(call, fd, GS_NEEDS_ANY);
    return prepare(&call, size ? 0 : MSG_DONTWAIT)
               ? after_read(call.fd, data, GS_REAL(read)(call.fd, data, size))
               : -1;
}

GS_EXPORT ssize_t readv(int fd, const struct iovec *parts, int count) {
    GS_CALL(call, fd, GS_NEEDS_ANY);
    if (!prepare(&call, gs_size_of_parts(parts, count) ? 0 : MSG_DONTWAIT))
        return -1;
    ssize_t result = GS_REAL(readv)(call.fd, parts, count);
    return result > 0 && parts->iov_len >= (size_t)result ? after_read(call.fd, parts->iov_base, result)
                                                          : result;
}

/* MSG_WAITALL makes a blocking call on a stream wait for more, which one of our threads may have to send. */
static bool wants_all(int fd, int flags) {
    int type = 0;
    if ((flags & (MSG_WAITALL | MSG_PEEK | NEVER_WAITING)) == MSG_WAITALL && gs_controlled() &&
        !(gs_syscall(SYS_fcntl, fd, F_GETFL) & O_NONBLOCK))
        gs_syscall(SYS_getsockopt, fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    return type == SOCK_STREAM;
}

static ssize_t receive_all(struct gs_call *call, struct msghdr *message, int flags) {
    size_t size = gs_size_of_parts(message->msg_iov, message->msg_iovlen);
    ssize_t got = GS_REAL(recvmsg)(call->fd, message, flags & ~MSG_WAITALL), done = got;
    /* The kernel too stops short at ancillary data. */
    while (got > 0 && (size_t)done < size && !message->msg_controllen &&
           gs_await_call(gs_self, call, POLLIN)) {
        struct iovec half;
        struct msghdr rest = gs_rest_of(message, done, &half);
        got = GS_REAL(recvmsg)(call->fd, &rest, flags & ~MSG_WAITALL);
        done += got > 0 ? got : 0;
        gs_sched.io_happened = true;
    }
    return done;
}

static ssize_t receive(struct gs_call *call, struct msghdr *message, int flags) {
    return message && wants_all(call->fd, flags) ? receive_all(call, message, flags)
                                                 : GS_REAL(recvmsg)(call->fd, message, flags);
}

GS_EXPORT ssize_t recvfrom(int fd, void *data, size_t size, int flags, __SOCKADDR_ARG from,
                           socklen_t *from_size) {
    GS_CALL(call, fd, GS_NEEDS_SOCKET);
    if (!prepare(&call, flags))
        return -1;
    if (!wants_all(call.fd, flags))
        return GS_REAL(recvfrom)(call.fd, data, size, flags, from, from_size);
    bool named = from.__sockaddr__ && from_size;
    struct msghdr message = {.msg_name = named ? from.__sockaddr__ : NULL,
                             .msg_namelen = named ? *from_size : 0,
                             .msg_iov = &(struct iovec){data, size},
                             .msg_iovlen = 1};
    ssize_t result = receive_all(&call, &message, flags);
    if (result >= 0 && named)
        *from_size = message.msg_namelen;
    return result;
}

GS_EXPORT ssize_t recv(int fd, void *data, size_t size, int flags) {
    return recvfrom(fd, data, size, flags, (struct sockaddr *)NULL, NULL);
}

GS_EXPORT ssize_t recvmsg(int fd, struct msghdr *message, int flags) {
    GS_CALL(call, fd, GS_NEEDS_SOCKET);
    return prepare(&call, flags) ? receive(&call, message, flags) : -1;
}

/* Like the kernel, it looks at the timeout only after each message. */
GS_EXPORT int recvmmsg(int fd, struct mmsghdr *messages, unsigned count, int flags,
                       struct timespec *timeout) {
    GS_CALL(call, fd, GS_NEEDS_SOCKET);
    struct gs_thread *self = gs_io_point(fd);
    if (!self || !count || !messages || !gs_length_valid(timeout))
        return GS_REAL(recvmmsg)(fd, messages, count, flags, timeout);
    uint64_t deadline = gs_deadline_after(timeout);
    unsigned done = 0;
    while (done < count && ((flags & NEVER_WAITING) || gs_await_call(self, &call, POLLIN))) {
        ssize_t size = receive(&call, &messages[done].msg_hdr, flags & ~MSG_WAITFORONE);
        if (size < 0)
            break;
        messages[done++].msg_len = size;
        gs_sched.io_happened = true;
        flags |= flags & MSG_WAITFORONE ? MSG_DONTWAIT : 0;
        if (timeout)
            *timeout = gs_time_left(deadline);
        if (deadline <= gs_clock.now)
            break;
    }
    return done ? (int)done : -1;
}

/* What _FORTIFY_SOURCE makes of the calls above. */
GS_EXPORT ssize_t __read_chk(int fd, void *data, size_t size, size_t capacity) {
    return read(fd, data, gs_fortified(size, capacity));
}

GS_EXPORT ssize_t __recv_chk(int fd, void *data, size_t size, size_t capacity, int flags) {
    return recv(fd, data, gs_fortified(size, capacity), flags);
}

GS_EXPORT ssize_t __recvfrom_chk(int fd, void *data, size_t size, size_t capacity, int flags,
                                 __SOCKADDR_ARG from, socklen_t *from_size) {
    return recvfrom(fd, data, gs_fortified(size, capacity), flags, from, from_size);
}

GS_EXPORT int eventfd_read(int fd, eventfd_t *value) {
    return read(fd, value, sizeof *value) == sizeof *value ? 0 : -1;
}

GS_EXPORT int accept4(int fd, __SOCKADDR_ARG peer, socklen_t *size, int flags) {
    GS_CALL(call, fd, GS_NEEDS_LISTENER);
    int accepted = prepare(&call, 0) ? GS_REAL(accept4)(call.fd, peer, size, flags) : -1;
    gs_socket_accepted(accepted);
    return accepted;
}

GS_EXPORT int accept(int fd, __SOCKADDR_ARG peer, socklen_t *size) {
    return accept4(fd, peer, size, 0);
}

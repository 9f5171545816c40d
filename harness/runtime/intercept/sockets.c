/* Binding, listening and connecting. These calls show which sockets are inside the run. */
#include "runtime/intercept/sockets.h"

#include "runtime/intercept/file_log.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <string.h>

/* A program that asks for a backlog below this may mean to fill it, as tests of timeouts do. */
#define SMALLEST_USUAL_BACKLOG 2

static struct gs_address copy_address(const void *given, socklen_t size) {
    struct gs_address address = {.storage = {0}, .size = given && size <= sizeof address.storage ? size : 0};
    if (address.size)
        memcpy(&address.storage, given, address.size);
    return address;
}

/* Takes the real clock out of a connection. Nagle's algorithm holds a small write back until a timer has
 * acknowledged the last one, and congestion controls other than Reno may pace packets by a timer. */
static void hurry(int fd) {
    static const char congestion_control[] = "reno";
    struct gs_socket *entry = gs_list_socket(fd);
    if (entry->is_hurried)
        return;
    entry->is_hurried = true;
    entry->wants_no_delay = gs_socket_option(fd, IPPROTO_TCP, TCP_NODELAY) > 0;
    gs_set_socket_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    gs_syscall(SYS_setsockopt, fd, IPPROTO_TCP, TCP_CONGESTION, congestion_control,
               strlen(congestion_control));
}

static struct gs_socket *hides_option(int fd, int level, int name) {
    struct gs_socket *entry =
        level == IPPROTO_TCP && name == TCP_NODELAY && gs_follows_sockets() ? gs_socket_by_fd(fd) : NULL;
    return entry && entry->is_hurried ? entry : NULL;
}

GS_EXPORT int setsockopt(int fd, int level, int name, const void *value, socklen_t size) {
    int result = GS_REAL(setsockopt)(fd, level, name, value, size);
    struct gs_socket *entry = result == 0 ? hides_option(fd, level, name) : NULL;
    if (entry) {
        entry->wants_no_delay = gs_socket_option(fd, level, name) > 0;
        gs_set_socket_option(fd, level, name, 1);
    }
    return result;
}

GS_EXPORT int getsockopt(int fd, int level, int name, void *value, socklen_t *size) {
    int result = GS_REAL(getsockopt)(fd, level, name, value, size);
    const struct gs_socket *entry = result == 0 ? hides_option(fd, level, name) : NULL;
    if (entry && !entry->wants_no_delay)
        memset(value, 0, *size);
    return result;
}

static struct gs_socket *list_with_name(int fd) {
    struct gs_address address = gs_address_of(fd, SYS_getsockname);
    struct gs_socket *entry = gs_list_socket(fd);
    entry->name = gs_name_of_address(&address, gs_socket_option(fd, SOL_SOCKET, SO_TYPE));
    return entry;
}

GS_EXPORT int bind(int fd, __CONST_SOCKADDR_ARG given, socklen_t size) {
    gs_file_point();
    int result = GS_REAL(bind)(fd, given, size);
    if (!gs_follows_sockets() || (result != 0 && errno != EADDRINUSE))
        return result;
    struct gs_address address = copy_address(given.__sockaddr__, size);
    bool any_port = gs_is_internet(address.any.sa_family) && !address.v4.sin_port;
    if (result != 0 && any_port)
        gs_refuse(125, "this machine has no free port left, as closed connections keep theirs for a minute; "
                       "wait for that long, and use fewer --jobs");
    if (result == 0)
        list_with_name(fd)->is_unannounced = any_port;
    return result;
}

/* The kernel drops a connection that finds the backlog full, and tries it again after a real second. Our
 * stalls would often cause that, so the backlog is as long as it can be. */
GS_EXPORT int listen(int fd, int backlog) {
    gs_file_point();
    bool is_ours = gs_follows_sockets();
    bool lengthen = is_ours && gs_time_is_virtual() && backlog >= SMALLEST_USUAL_BACKLOG && gs_is_tcp(fd);
    int result = GS_REAL(listen)(fd, lengthen && backlog < SOMAXCONN ? SOMAXCONN : backlog);
    if (result == 0 && is_ours)
        list_with_name(fd);
    return result;
}

void gs_socket_accepted(int fd) {
    if (fd < 0 || !gs_follows_sockets())
        return;
    if (!gs_peer_is_inside(fd))
        gs.channel->sockets.summary.has_outside_stream = true;
    else if (gs_is_tcp(fd))
        hurry(fd);
}

void gs_socket_sends_to(int fd, const void *given, socklen_t size) {
    if (!given || !gs_follows_sockets() || gs_socket_option(fd, SOL_SOCKET, SO_TYPE) != SOCK_DGRAM)
        return;
    struct gs_address address = copy_address(given, size), own = gs_address_of(fd, SYS_getsockname);
    if (!gs_is_own_name(&address, SOCK_DGRAM)) {
        gs.channel->sockets.summary.has_outside_datagram = true;
        return;
    }
    gs.channel->sockets.summary.has_own_client = true;
    /* The kernel is about to choose a port, and the answer will go there, so we have to know it. */
    if (gs_is_internet(own.any.sa_family) && !own.v4.sin_port)
        gs_syscall(SYS_bind, fd, &own.any, own.size);
    list_with_name(fd);
}

/* A blocking connect() to one of the run's listeners. */
struct attempt {
    int fd;
    struct gs_address to;
    long result; /* -EAGAIN for as long as the listener's backlog is full */
};

static bool try_to_connect(struct attempt *attempt) {
    if (attempt->result != -EAGAIN)
        return true;
    if (attempt->to.any.sa_family != AF_UNIX) {
        struct gs_tcp_end listener = gs_find_tcp_end(&attempt->to, NULL);
        if (listener.listens && listener.unread > listener.unsent)
            return false;
        attempt->result = gs_syscall(SYS_connect, attempt->fd, &attempt->to.any, attempt->to.size);
    } else {
        long flags = gs_syscall(SYS_fcntl, attempt->fd, F_GETFL);
        gs_syscall(SYS_fcntl, attempt->fd, F_SETFL, flags | O_NONBLOCK);
        attempt->result = gs_syscall(SYS_connect, attempt->fd, &attempt->to.any, attempt->to.size);
        gs_syscall(SYS_fcntl, attempt->fd, F_SETFL, flags);
    }
    return attempt->result != -EAGAIN;
}

static bool has_connected(const struct gs_wait *wait) {
    bool has = try_to_connect((struct attempt *)wait->data);
    gs_sched.io_happened |= has;
    return has;
}

static int connect_in_turn(struct gs_thread *self, struct attempt *attempt) {
    struct timeval limit = {0};
    gs_syscall(SYS_getsockopt, attempt->fd, SOL_SOCKET, SO_SNDTIMEO, &limit, &(socklen_t){sizeof limit});
    struct timespec length = {limit.tv_sec, limit.tv_usec * (long)GS_MICROSECOND};
    bool timed = limit.tv_sec || limit.tv_usec;
    struct gs_wait wait = {.kind = GS_WAIT_IO,
                           .deadline = gs_deadline_after(timed ? &length : NULL),
                           .interruptible = true,
                           .restartable = !timed,
                           .is_over = has_connected,
                           .reach = gs_reaches_family,
                           .data = attempt};
    for (enum gs_woke woke = GS_WOKEN; !try_to_connect(attempt); woke = gs_block(self, &wait)) {
        pthread_testcancel();
        /* After either of these a TCP socket goes on connecting, which is then left to the kernel. */
        if (woke != GS_WOKEN && attempt->to.any.sa_family != AF_UNIX) {
            long flags = gs_syscall(SYS_fcntl, attempt->fd, F_GETFL);
            gs_syscall(SYS_fcntl, attempt->fd, F_SETFL, flags | O_NONBLOCK);
            attempt->result = gs_syscall(SYS_connect, attempt->fd, &attempt->to.any, attempt->to.size);
            gs_syscall(SYS_fcntl, attempt->fd, F_SETFL, flags);
        }
        if (woke != GS_WOKEN)
            return (int)gs_libc_result(woke == GS_INTERRUPTED ? -EINTR : attempt->result);
    }
    gs_sched.io_happened = true;
    return (int)gs_libc_result(attempt->result);
}

static bool is_own_listener(int fd, const struct gs_address *address) {
    if (address->any.sa_family == AF_UNIX)
        return gs_is_own_name(address, SOCK_STREAM);
    return gs_is_internet(address->any.sa_family) && gs.channel->sockets.summary.count && gs_is_tcp(fd) &&
           gs_socket_by_inode(gs_find_tcp_end(address, NULL).inode);
}

GS_EXPORT int connect(int fd, __CONST_SOCKADDR_ARG peer, socklen_t size) {
    struct gs_thread *self = gs_io_point(fd);
    if (!self || !gs_follows_sockets())
        return GS_REAL(connect)(fd, peer, size);
    struct attempt attempt = {fd, copy_address(peer.__sockaddr__, size), -EAGAIN};
    if (gs_socket_option(fd, SOL_SOCKET, SO_TYPE) == SOCK_DGRAM) {
        int result = GS_REAL(connect)(fd, peer, size);
        if (result == 0 && attempt.to.any.sa_family != AF_UNSPEC)
            gs_socket_sends_to(fd, &attempt.to.any, attempt.to.size);
        return result;
    }
    if (!is_own_listener(fd, &attempt.to))
        return GS_REAL(connect)(fd, peer, size);
    gs.channel->sockets.summary.has_own_client = true;
    if (attempt.to.any.sa_family != AF_UNIX)
        hurry(fd);
    return gs_syscall(SYS_fcntl, fd, F_GETFL) & O_NONBLOCK ? GS_REAL(connect)(fd, peer, size)
                                                           : connect_in_turn(self, &attempt);
}

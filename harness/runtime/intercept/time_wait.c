/* A TCP connection that ends in order keeps its ports for a minute, in the state TIME_WAIT. Thousands of runs
 * a second would use up the machine's ports. So a connection inside the run is reset instead, wherever the
 * program cannot tell the difference. */
#include "runtime/intercept/sockets.h"

#include <netinet/tcp.h>

static bool is_inside(int fd) {
    const struct gs_socket *entry = gs_follows_sockets() ? gs_socket_by_fd(fd) : NULL;
    return entry && entry->is_hurried;
}

/* Whether the other end has been closed, and not only shut down. */
static bool peer_is_gone(int fd) {
    struct tcp_info info = {0};
    gs_syscall(SYS_getsockopt, fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    if (info.tcpi_state != TCP_CLOSE_WAIT)
        return false;
    struct gs_address own = gs_address_of(fd, SYS_getsockname), peer = gs_address_of(fd, SYS_getpeername);
    struct gs_tcp_end end = gs_find_tcp_end(&peer, &own);
    return end.exists && !end.inode;
}

static void reset_at_close(int fd) {
    struct linger at_once = {.l_onoff = 1};
    gs_syscall(SYS_setsockopt, fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

void gs_socket_before_close(int fd) {
    if (is_inside(fd) && peer_is_gone(fd))
        reset_at_close(fd);
}

static void reset_if_inside(int fd, void *unused) {
    (void)unused;
    if (is_inside(fd))
        reset_at_close(fd);
}

void gs_sockets_before_end(void) {
    if (gs_follows_sockets() && !gs.is_child && !gs.spawned && gs.channel->sockets.summary.has_own_client)
        gs_for_each_number("/proc/self/fd", reset_if_inside, NULL);
}

/* A closed peer answers a byte with a reset. With that error cleared, the socket is as a shutdown would have
 * left it: closed, and with its unread data. */
GS_EXPORT int shutdown(int fd, int how) {
    if (!gs_io_point(fd) || (how != SHUT_WR && how != SHUT_RDWR) || !is_inside(fd) || !peer_is_gone(fd) ||
        gs_syscall(SYS_sendto, fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL, NULL, 0) != 1)
        return GS_REAL(shutdown)(fd, how);
    gs_syscall(SYS_shutdown, fd, how);
    gs_socket_option(fd, SOL_SOCKET, SO_ERROR);
    return 0;
}

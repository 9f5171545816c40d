/* Who could make a socket ready. */
#include "runtime/intercept/sockets.h"

#include <netinet/tcp.h>

static bool is_own_process(int fd) {
    struct ucred peer = {0};
    gs_syscall(SYS_getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    for (uint32_t i = 0; peer.pid && i < GS_MAX_PROCESSES; i++)
        if (gs.channel->processes[i].pid == peer.pid)
            return true;
    return false;
}

/* A connection is inside from the moment that the run connects to a listener of its own, accepted or not. */
bool gs_peer_is_inside(int fd) {
    struct gs_address own = gs_address_of(fd, SYS_getsockname), peer = gs_address_of(fd, SYS_getpeername);
    if (own.any.sa_family == AF_UNIX)
        return is_own_process(fd);
    struct gs_tcp_end end = gs_find_tcp_end(&peer, &own);
    /* A client that has gone already can do nothing more, whoever it was. */
    return end.inode && !end.listens ? gs_socket_by_inode(end.inode) != NULL
                                     : gs_is_loopback(&peer) && gs.channel->sockets.summary.has_own_client;
}

static enum gs_reach outside(bool *has_met_outsider) {
    *has_met_outsider = true;
    if (gs.running)
        gs_note(GS_NOTE_UNSEARCHED,
                "The program waited for a socket whose other end is outside the run. Those "
                "waits took real time, and what the other end does was not searched.");
    return GS_REACH_WORLD;
}

/* Anybody may come to a socket that listens or takes datagrams. We expect only the run itself, unless the
 * program has dealt with an outsider, or has nothing else to wait for at an address that others can know. */
static enum gs_reach reach_of_open_socket(int fd, bool has_met_outsider) {
    const struct gs_socket *entry = gs_socket_by_fd(fd);
    bool expects_the_run = entry && (entry->is_unannounced || gs.channel->sockets.summary.has_own_client ||
                                     gs_sched.next_deadline != GS_FOREVER);
    return expects_the_run && !has_met_outsider ? GS_REACH_FAMILY : GS_REACH_WORLD;
}

/* Whether the kernel has yet to deliver something that could end a wait. That is rare: it drops packets when
 * a small buffer overflows, and a loaded kernel may put its work off. */
static bool is_in_transit(int fd, const struct tcp_info *info) {
    struct gs_address own = gs_address_of(fd, SYS_getsockname), peer = gs_address_of(fd, SYS_getpeername);
    /* Once we have acknowledged all that we have, whatever the peer still holds has not arrived. */
    gs_set_socket_option(fd, IPPROTO_TCP, TCP_QUICKACK, 1);
    struct gs_tcp_end end = gs_find_tcp_end(&peer, &own);
    if (!end.exists || end.listens)
        return false;
    return (end.unsent && !gs_is_ready(fd, POLLIN)) ||
           (!gs_is_ready(fd, POLLOUT) && (info->tcpi_unacked || !end.unread));
}

static enum gs_reach reach_of_tcp(int fd, struct gs_socket_summary *summary) {
    struct tcp_info info = {0};
    gs_syscall(SYS_getsockopt, fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    if (info.tcpi_state == TCP_CLOSE)
        return GS_REACH_FAMILY;
    const struct gs_socket *entry = gs_socket_by_fd(fd);
    if (!entry || !entry->is_hurried)
        return outside(&summary->has_outside_stream);
    return info.tcpi_state == TCP_SYN_SENT || is_in_transit(fd, &info) ? GS_REACH_WORLD : GS_REACH_FAMILY;
}

enum gs_reach gs_reach_of_socket(int fd) {
    struct gs_socket_summary *summary = &gs.channel->sockets.summary;
    struct gs_address own = gs_address_of(fd, SYS_getsockname), peer = gs_address_of(fd, SYS_getpeername);
    bool is_unix = own.any.sa_family == AF_UNIX;
    /* Only the two ends of a socketpair() both lack a name. */
    if (is_unix && own.size == sizeof(sa_family_t) && peer.size == sizeof(sa_family_t))
        return GS_REACH_FAMILY;
    if (gs.settings.revision < GS_FIRST_SOCKET_REVISION || !(is_unix || gs_is_internet(own.any.sa_family)))
        return GS_REACH_WORLD;
    if (gs_socket_option(fd, SOL_SOCKET, SO_ACCEPTCONN) > 0)
        return reach_of_open_socket(fd, summary->has_outside_stream);
    if (gs_socket_option(fd, SOL_SOCKET, SO_TYPE) == SOCK_DGRAM)
        return summary->has_outside_datagram ? outside(&summary->has_outside_datagram)
                                             : reach_of_open_socket(fd, false);
    if (is_unix)
        return is_own_process(fd) ? GS_REACH_FAMILY : outside(&summary->has_outside_stream);
    return gs_is_tcp(fd) ? reach_of_tcp(fd, summary) : GS_REACH_WORLD;
}

/* Which sockets are the run's own, and which socket is at the other end of a connection. */
#include "runtime/intercept/sockets.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>

#define ANSWER_SIZE 512 /* bytes; the kernel cuts off the attributes that do not fit, and we need none */

static struct gs_socket *find(uint32_t inode, uint32_t name) {
    struct gs_sockets *sockets = &gs.channel->sockets;
    uint32_t count = sockets->summary.count;
    for (uint32_t back = 1; back <= count && back <= GS_MAX_SOCKETS; back++) {
        struct gs_socket *each = &sockets->ring[(count - back) % GS_MAX_SOCKETS];
        if ((inode && each->inode == inode) || (name && each->name == name))
            return each;
    }
    return NULL;
}

static uint32_t inode_of(int fd) {
    struct stat file = {0};
    gs_syscall(SYS_fstat, fd, &file);
    return S_ISSOCK(file.st_mode) ? file.st_ino : 0;
}

struct gs_socket *gs_socket_by_inode(uint32_t inode) {
    return inode ? find(inode, 0) : NULL;
}

struct gs_socket *gs_socket_by_fd(int fd) {
    return gs.channel->sockets.summary.count ? gs_socket_by_inode(inode_of(fd)) : NULL;
}

struct gs_socket *gs_list_socket(int fd) {
    struct gs_sockets *sockets = &gs.channel->sockets;
    uint32_t inode = inode_of(fd);
    struct gs_socket *entry = gs_socket_by_inode(inode);
    if (!entry) {
        entry = &sockets->ring[sockets->summary.count++ % GS_MAX_SOCKETS];
        *entry = (struct gs_socket){.inode = inode};
    }
    return entry;
}

static bool is_mapped_v4(const struct gs_address *address) {
    return address->any.sa_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&address->v6.sin6_addr);
}

/* The wildcard counts too, since a connection to it stays on this machine. */
bool gs_is_loopback(const struct gs_address *address) {
    const struct in6_addr *v6 = &address->v6.sin6_addr;
    if (address->any.sa_family == AF_INET6 && !is_mapped_v4(address))
        return IN6_IS_ADDR_LOOPBACK(v6) || IN6_IS_ADDR_UNSPECIFIED(v6);
    uint32_t v4 = ntohl(is_mapped_v4(address) ? v6->s6_addr32[3] : address->v4.sin_addr.s_addr);
    return gs_is_internet(address->any.sa_family) && (!v4 || v4 >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

uint32_t gs_name_of_address(const struct gs_address *address, int type) {
    if (gs_is_internet(address->any.sa_family))
        return (uint32_t)gs_mix(type, address->v4.sin_port) | 1;
    const char *path = ((const struct sockaddr_un *)&address->any)->sun_path;
    size_t length = address->size > sizeof(sa_family_t) ? address->size - sizeof(sa_family_t) : 0;
    uint64_t hash = 0;
    /* An abstract name begins with a NUL, and a path ends with one. */
    for (size_t i = 0; i < length && (path[i] || !*path); i++)
        hash = gs_mix(hash, (unsigned char)path[i]);
    return (uint32_t)hash | 1;
}

bool gs_is_own_name(const struct gs_address *address, int type) {
    return (address->any.sa_family == AF_UNIX || gs_is_loopback(address)) &&
           find(0, gs_name_of_address(address, type));
}

static void copy_host(uint32_t *host, const struct gs_address *address) {
    if (address->any.sa_family == AF_INET)
        *host = address->v4.sin_addr.s_addr;
    else
        memcpy(host, &address->v6.sin6_addr, sizeof address->v6.sin6_addr);
}

struct gs_tcp_end gs_find_tcp_end(const struct gs_address *address, const struct gs_address *peer) {
    struct {
        struct nlmsghdr head;
        struct inet_diag_req_v2 body;
    } question = {
        {.nlmsg_len = sizeof question, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
        {.sdiag_family = address->any.sa_family,
         .sdiag_protocol = IPPROTO_TCP,
         .id = {.idiag_sport = address->v4.sin_port,
                .idiag_dport = peer ? peer->v4.sin_port : 0,
                .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
    struct {
        struct nlmsghdr head;
        struct inet_diag_msg body;
        char attributes[ANSWER_SIZE];
    } answer = {0};
    copy_host(question.body.id.idiag_src, address);
    if (peer)
        copy_host(question.body.id.idiag_dst, peer);
    long link = gs_syscall(SYS_socket, AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (link < 0)
        return (struct gs_tcp_end){0};
    if (gs_syscall(SYS_write, link, &question, sizeof question) == sizeof question)
        gs_syscall(SYS_recvfrom, link, &answer, sizeof answer, MSG_DONTWAIT, NULL, NULL);
    gs_syscall(SYS_close, link);
    if (answer.head.nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return (struct gs_tcp_end){0};
    return (struct gs_tcp_end){true, answer.body.idiag_state == TCP_LISTEN, answer.body.idiag_inode,
                               answer.body.idiag_rqueue, answer.body.idiag_wqueue};
}

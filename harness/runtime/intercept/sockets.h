/* Sockets with both ends inside the run.
 *
 * They are the kernel's own sockets. The kernel delivers on the loopback interface before the sending call
 * returns, except where one of TCP's timers is involved, and sockets.c turns those off. A wait for such a
 * socket can then be ended only by a thread of the run, so virtual time may jump as it does for a pipe. */
#ifndef GS_INTERCEPT_SOCKETS_H
#define GS_INTERCEPT_SOCKETS_H

#include "runtime/intercept/descriptors.h"

#include <netinet/in.h>
#include <sys/socket.h>

struct gs_address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_storage storage;
    };
    socklen_t size;
};

/* What the kernel says of a TCP socket on this machine. */
struct gs_tcp_end {
    bool exists, listens;
    uint32_t inode;  /* 0 if it has been closed, or is yet to be accepted */
    uint32_t unread; /* bytes; for a listener, connections */
    uint32_t unsent; /* bytes that are not acknowledged; for a listener, its backlog */
};

/* socket_table.c */
/* Lists the socket as the run's own, if it is not listed yet. */
struct gs_socket *gs_list_socket(int fd);
struct gs_socket *gs_socket_by_inode(uint32_t inode);
struct gs_socket *gs_socket_by_fd(int fd);
uint32_t gs_name_of_address(const struct gs_address *address, int type);
bool gs_is_own_name(const struct gs_address *address, int type);
bool gs_is_loopback(const struct gs_address *address);
/* Finds the socket at `address` that is connected to `peer`, or else the one that listens there. `peer` may
 * be NULL. */
struct gs_tcp_end gs_find_tcp_end(const struct gs_address *address, const struct gs_address *peer);

/* socket_reach.c */
enum gs_reach gs_reach_of_socket(int fd);
/* Whether the other end of a connected stream belongs to the run. */
bool gs_peer_is_inside(int fd);

/* sockets.c */
void gs_socket_accepted(int fd);
void gs_socket_sends_to(int fd, const void *address, socklen_t size);

/* time_wait.c. Call them before a descriptor is closed, and before the run ends. */
void gs_socket_before_close(int fd);
void gs_sockets_before_end(void);

static inline bool gs_follows_sockets(void) {
    return gs_takes_turns() && gs.settings.revision >= GS_FIRST_SOCKET_REVISION;
}

/* Returns -1 if the descriptor has no such option. */
static inline int gs_socket_option(int fd, int level, int name) {
    int value = -1;
    gs_syscall(SYS_getsockopt, fd, level, name, &value, &(socklen_t){sizeof value});
    return value;
}

static inline void gs_set_socket_option(int fd, int level, int name, int value) {
    gs_syscall(SYS_setsockopt, fd, level, name, &value, sizeof value);
}

static inline bool gs_is_internet(int family) {
    return family == AF_INET || family == AF_INET6;
}

static inline bool gs_is_tcp(int fd) {
    return gs_is_internet(gs_socket_option(fd, SOL_SOCKET, SO_DOMAIN)) &&
           gs_socket_option(fd, SOL_SOCKET, SO_PROTOCOL) == IPPROTO_TCP;
}

/* `call` is SYS_getsockname or SYS_getpeername. The family is AF_UNSPEC if there is no such address. */
static inline struct gs_address gs_address_of(int fd, long call) {
    struct gs_address address = {.storage = {0}, .size = sizeof address.storage};
    gs_syscall(call, fd, &address.any, &address.size);
    return address;
}

#endif

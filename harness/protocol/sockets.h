/* The sockets that the processes of a run have made. Only the runtime reads this; see intercept/sockets.h. */
#ifndef GS_PROTOCOL_SOCKETS_H
#define GS_PROTOCOL_SOCKETS_H

#include <stdbool.h>
#include <stdint.h>

#define GS_FIRST_SOCKET_REVISION 3 /* Before it, only a socketpair() was inside the run. */
#define GS_MAX_SOCKETS 4096        /* Past it the oldest is forgotten, and then counts as outside. */

struct gs_socket {
    uint32_t inode;
    uint32_t name;       /* a hash of the port or path that it is bound to; or 0 */
    bool is_unannounced; /* The kernel chose its port, so no outsider can know that. */
    bool is_hurried;     /* We have set TCP_NODELAY, */
    bool wants_no_delay; /* and this is what the program believes of that option. */
};

struct gs_socket_summary {
    _Atomic uint32_t count; /* of all that were ever listed */
    bool has_own_client;    /* The run has connected or sent to one of its own sockets. */
    /* It has met an outsider, which may come to any of its sockets that listen, or that take datagrams. */
    bool has_outside_stream, has_outside_datagram;
};

struct gs_sockets {
    struct gs_socket_summary summary;
    struct gs_socket ring[GS_MAX_SOCKETS];
};

#endif

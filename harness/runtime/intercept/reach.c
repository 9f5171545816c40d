/* Who could make a descriptor ready. That decides whether time may jump, and whether a wait is a deadlock. */
#include "runtime/intercept/sockets.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_EPOLL_NESTING 4 /* the kernel's own limit */
#define LISTING_SIZE 8192   /* about a hundred descriptors; a larger set counts as reaching anywhere */

/* These are not on the stack, of which the calling thread may have little. */
static char listings[MAX_EPOLL_NESTING][LISTING_SIZE];

static enum gs_reach wider(enum gs_reach a, enum gs_reach b) {
    return a > b ? a : b;
}

static enum gs_reach reach_of(int fd, int depth) {
    char path[48], name[64] = "";
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    bool closed = gs_syscall(SYS_readlinkat, AT_FDCWD, path, name, sizeof name - 1) < 0;
    if (closed || strncmp(name, "pipe:", 5) == 0 || strstr(name, ":[eventfd]") || strstr(name, "pidfd") ||
        strstr(name, ":[signalfd]") || gs_timerfd_is_virtual(fd))
        return GS_REACH_FAMILY;
    if (strncmp(name, "socket:", 7) == 0)
        return gs_reach_of_socket(fd);
    if (!strstr(name, ":[eventpoll]") || depth == MAX_EPOLL_NESTING)
        return GS_REACH_WORLD;
    char *listing = listings[depth];
    snprintf(path, sizeof path, "/proc/self/fdinfo/%d", fd);
    enum gs_reach reach =
        gs_read_file(path, listing, LISTING_SIZE) + 1 < LISTING_SIZE ? GS_REACH_FAMILY : GS_REACH_WORLD;
    for (const char *at = listing; (at = strstr(at, "tfd:")); at++)
        reach = wider(reach, reach_of(atoi(at + 4), depth + 1));
    return reach;
}

enum gs_reach gs_reach_of_set(const struct pollfd *set, nfds_t count) {
    enum gs_reach reach = GS_REACH_PROCESS;
    for (nfds_t i = 0; i < count && reach != GS_REACH_WORLD; i++)
        reach = wider(reach, reach_of(set[i].fd, 0));
    return reach;
}

/* Forks share an eventfd or an epoll, so each run gets new ones in the state that set-up left them in. */
#include "runtime/snapshot/snapshot.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#define MAX_KEPT 64
#define LISTING_SIZE 2048 /* enough for an epoll that watches some twenty descriptors */

static struct kept {
    int fd;
    long status_flags, descriptor_flags;
    char listing[LISTING_SIZE]; /* from /proc/self/fdinfo */
} kept[MAX_KEPT];
static size_t kept_count;

void gs_forget_event_descriptors(void) {
    kept_count = 0;
}

/* Duplicates share their status flags. */
static bool duplicates_another(const struct kept *own) {
    bool found = false;
    gs_syscall(SYS_fcntl, own->fd, F_SETFL, own->status_flags ^ O_NONBLOCK);
    for (const struct kept *other = kept; other < own; other++)
        found |= gs_syscall(SYS_fcntl, other->fd, F_GETFL) != other->status_flags;
    gs_syscall(SYS_fcntl, own->fd, F_SETFL, own->status_flags);
    return found;
}

bool gs_keep_event_descriptor(int fd) {
    char path[48], name[32] = "";
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    gs_syscall(SYS_readlinkat, AT_FDCWD, path, name, sizeof name - 1);
    bool is_epoll = strcmp(name, "anon_inode:[eventpoll]") == 0;
    if (kept_count == MAX_KEPT || (!is_epoll && strcmp(name, "anon_inode:[eventfd]") != 0))
        return false;
    struct kept *own = &kept[kept_count++];
    own->fd = fd;
    own->status_flags = gs_syscall(SYS_fcntl, fd, F_GETFL);
    own->descriptor_flags = gs_syscall(SYS_fcntl, fd, F_GETFD);
    snprintf(path, sizeof path, "/proc/self/fdinfo/%d", fd);
    /* Before Linux 6.5, nothing tells whether an eventfd is a semaphore. */
    return gs_read_file(path, own->listing, LISTING_SIZE) + 1 < LISTING_SIZE &&
           (is_epoll || strstr(own->listing, "eventfd-semaphore:")) && !duplicates_another(own);
}

static uint64_t field(const char *text, const char *name, int base) {
    const char *at = strstr(text, name);
    return at ? strtoull(at + strlen(name), NULL, base) : 0;
}

static void renew(const struct kept *own) {
    uint64_t count = field(own->listing, "eventfd-count:", 16);
    int mode = field(own->listing, "eventfd-semaphore:", 10) ? EFD_SEMAPHORE : 0;
    long fresh = strstr(own->listing, "eventfd-count:") ? gs_syscall(SYS_eventfd2, 0, mode)
                                                        : gs_syscall(SYS_epoll_create1, 0);
    if (fresh < 0)
        gs_refuse(125, "cannot renew descriptor %d for a run: error %ld", own->fd, -fresh);
    if (count)
        gs_syscall(SYS_write, fresh, &count, sizeof count);
    gs_syscall(SYS_fcntl, fresh, F_SETFL, own->status_flags);
    gs_syscall(SYS_dup3, fresh, own->fd, own->descriptor_flags & FD_CLOEXEC ? O_CLOEXEC : 0);
    gs_syscall(SYS_close, fresh);
}

void gs_renew_event_descriptors(void) {
    for (const struct kept *own = kept; own < kept + kept_count; own++)
        renew(own);
    for (const struct kept *own = kept; own < kept + kept_count; own++)
        for (const char *at = own->listing; (at = strstr(at, "tfd:")); at++) {
            struct epoll_event event = {field(at, "events:", 16), {.u64 = field(at, "data:", 16)}};
            gs_syscall(SYS_epoll_ctl, own->fd, EPOLL_CTL_ADD, field(at, "tfd:", 10), &event);
        }
}

/* Timer descriptors, on the virtual clock.
 *
 * The descriptor is the kernel's, so it can be polled, duplicated and inherited as ever. Its own timer stays
 * off until ours expires, and is then set to expire at once. The interval that it is given is decades long,
 * and serves as a label: it says which of our timers stands behind any descriptor, and in which process. */
#include "runtime/intercept/intercept.h"
#include "runtime/sched/timers.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>

#define MAX_TIMERS 1024           /* past it, timers are the kernel's */
#define LABEL_SECONDS 1000000000  /* the label's seconds are this and the process id */
#define EXPIRY_PATIENCE_SECONDS 1 /* the kernel takes microseconds, unless another process reads first */

static struct fd_timer {
    struct gs_timer timer; /* first, so that its address is that of the whole */
    int fd;                /* the descriptor by which it was last seen */
    pid_t owner;           /* the process that rings it; 0 for a free entry */
    uint64_t unread;       /* expiries */
} timers[MAX_TIMERS];
size_t gs_timerfd_count; /* of the entries that have ever been used */

static struct timespec label_of(const struct fd_timer *own) {
    return (struct timespec){LABEL_SECONDS + own->owner, own - timers};
}

static struct fd_timer *find(int fd) {
    struct itimerspec value = {0};
    if (!gs_timerfd_count || gs_syscall(SYS_timerfd_gettime, fd, &value) != 0 ||
        (size_t)value.it_interval.tv_nsec >= gs_timerfd_count)
        return NULL;
    struct fd_timer *own = &timers[value.it_interval.tv_nsec];
    return own->owner && value.it_interval.tv_sec == label_of(own).tv_sec ? own : NULL;
}

bool gs_timerfd_is_virtual(int fd) {
    return find(fd) != NULL;
}

static void note_descriptor(int fd, void *wanted) {
    struct fd_timer *own = find(fd);
    if (own && own == wanted)
        own->fd = fd;
}

/* Looks for a duplicate if the descriptor has been closed, and frees the entry if there is none. */
static bool is_open(struct fd_timer *own) {
    if (find(own->fd) != own)
        gs_for_each_number("/proc/self/fd", note_descriptor, own);
    if (find(own->fd) == own)
        return true;
    gs_timer_set(&own->timer, 0, 0);
    own->owner = 0;
    return false;
}

void gs_timerfd_after_close(int fd) {
    for (size_t i = 0; i < gs_timerfd_count; i++)
        if (timers[i].owner && timers[i].fd == fd)
            is_open(&timers[i]);
}

static void ring(struct gs_timer *timer) {
    struct fd_timer *own = (struct fd_timer *)timer;
    if (!is_open(own))
        return;
    own->unread += gs_timer_expire(timer);
    struct itimerspec at_once = {label_of(own), {0, 1}};
    struct pollfd readable = {own->fd, POLLIN, 0};
    gs_syscall(SYS_timerfd_settime, own->fd, 0, &at_once, NULL);
    gs_syscall(SYS_ppoll, &readable, 1, &(struct timespec){.tv_sec = EXPIRY_PATIENCE_SECONDS});
    gs_sched.io_happened = true;
    /* It stays readable until it is read, which we would see unless a child did it. */
    gs_timer_mute(timer, !gs.spawned);
}

void gs_timerfd_after_read(int fd, void *data) {
    struct fd_timer *own = find(fd);
    if (!own)
        return;
    uint64_t count = own->unread + gs_timer_expire(&own->timer);
    count += !count; /* the parent that rang it was a little ahead of this process's clock */
    memcpy(data, &count, sizeof count);
    own->unread = 0;
    gs_timer_mute(&own->timer, own->owner != gs.process->pid);
}

static struct fd_timer *find_unused(void) {
    for (size_t i = 0; i < gs_timerfd_count; i++)
        if (!timers[i].owner)
            return &timers[i];
    return gs_timerfd_count < MAX_TIMERS ? &timers[gs_timerfd_count++] : NULL;
}

static clockid_t clock_of(int fd) {
    static const char field[] = "clockid:";
    char path[48], text[256];
    snprintf(path, sizeof path, "/proc/self/fdinfo/%d", fd);
    gs_read_file(path, text, sizeof text);
    const char *line = strstr(text, field);
    return line ? atoi(line + strlen(field)) : CLOCK_MONOTONIC;
}

GS_EXPORT int timerfd_gettime(int fd, struct itimerspec *value) {
    struct fd_timer *own = find(fd);
    if (!own || !value)
        return GS_REAL(timerfd_gettime)(fd, value);
    if (gs_may_use_timers())
        gs_clock_read(CLOCK_MONOTONIC); /* so that a loop which watches the timer ends */
    *value = gs_timer_read(&own->timer);
    return 0;
}

GS_EXPORT int timerfd_settime(int fd, int flags, const struct itimerspec *value, struct itimerspec *old) {
    bool valid = gs_itimerspec_valid(value) && !(flags & ~(TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET));
    if (!valid || gs.settings.real_time || !gs_may_use_timers())
        return GS_REAL(timerfd_settime)(fd, flags, value, old);
    struct itimerspec wanted = *value, before;
    struct fd_timer *known = find(fd), *own = known ? known : find_unused();
    if (!own) {
        if ((flags & TFD_TIMER_ABSTIME) && gs_nanoseconds(&wanted.it_value))
            wanted.it_value = gs_real_deadline(clock_of(fd), &wanted.it_value);
        return GS_REAL(timerfd_settime)(fd, flags, &wanted, old);
    }
    struct timespec label = {LABEL_SECONDS + gs.process->pid, own - timers};
    if (GS_REAL(timerfd_settime)(fd, 0, &(struct itimerspec){.it_interval = label}, &before) != 0)
        return -1;
    if (old)
        *old = known ? gs_timer_read(&own->timer) : before;
    own->timer.ring = ring;
    own->fd = fd;
    own->owner = gs.process->pid;
    own->unread = 0;
    bool absolute = flags & TFD_TIMER_ABSTIME;
    gs_timer_write(&own->timer, absolute ? clock_of(fd) : CLOCK_MONOTONIC, absolute, &wanted);
    return 0;
}

void gs_timerfd_hand_to_kernel(void) {
    for (size_t i = 0; i < gs_timerfd_count; i++) {
        struct fd_timer *own = &timers[i];
        if (own->owner != gs.process->pid || !is_open(own))
            continue;
        struct itimerspec value = gs_timer_read(&own->timer);
        if (own->unread || (own->timer.due && own->timer.due <= gs_clock.now))
            value.it_value = (struct timespec){0, 1};
        gs_syscall(SYS_timerfd_settime, own->fd, 0, &value, NULL);
        gs_timer_set(&own->timer, 0, 0);
        own->owner = 0;
    }
}

/* poll, select and epoll. */
#include "runtime/intercept/event_loop.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/time.h>

#define MILLISECONDS(timeout) \
    ((timeout) < 0 ? NULL : &(struct timespec){(timeout) / 1000, (timeout) % 1000 * (long)GS_MILLISECOND})

/* The signal mask that a call sets for as long as it waits. */
struct masked {
    bool is_set;
    sigset_t before;
};

static void unmask(const struct masked *masked) {
    if (masked->is_set)
        pthread_sigmask(SIG_SETMASK, &masked->before, NULL);
}

/* Sets the mask, passes the call's point, and returns its deadline. */
static uint64_t begin(struct gs_thread *self, nfds_t count, const struct timespec *timeout,
                      const sigset_t *mask, struct masked *masked, const void *caller) {
    uint64_t deadline = gs_deadline_after(timeout);
    self->signalled = GS_NOT_SIGNALLED;
    masked->is_set = mask && pthread_sigmask(SIG_SETMASK, mask, &masked->before) == 0;
    /* Before 3.11, time.sleep(0) is a select() on nothing. */
    gs_point(self, !count && deadline <= gs_clock.now ? GS_EV_YIELD : GS_EV_IO, NULL, caller);
    return deadline;
}

/* Returns false, with errno set, after a signal. */
static bool await_events(struct gs_thread *self, struct pollfd *set, nfds_t count, bool as_select,
                         const struct timespec *timeout, const sigset_t *mask, const void *caller) {
    struct masked masked;
    uint64_t deadline = begin(self, count, timeout, mask, &masked, caller);
    enum gs_loop_state state;
    do
        state = gs_await_set(self, set, count, as_select, deadline) == GS_INTERRUPTED
                    ? GS_LOOP_INTERRUPTED
                    : gs_delay_loop(self, &(struct gs_loop){-1, set, count, as_select}, deadline);
    while (state == GS_LOOP_WAITS_AGAIN);
    bool interrupted = state == GS_LOOP_INTERRUPTED;
    unmask(&masked);
    if (interrupted)
        errno = EINTR;
    return !interrupted;
}

GS_EXPORT int ppoll(struct pollfd *set, nfds_t count, const struct timespec *timeout, const sigset_t *mask) {
    struct gs_thread *self = gs_controlled();
    if (!self || !gs_length_valid(timeout))
        return GS_REAL(ppoll)(set, count, timeout, mask);
    return await_events(self, set, count, false, timeout, mask, GS_CALLER)
               ? (int)gs_libc_result(gs_poll_on_time(set, count))
               : -1;
}

GS_EXPORT int poll(struct pollfd *set, nfds_t count, int timeout) {
    return ppoll(set, count, MILLISECONDS(timeout), NULL);
}

/* What _FORTIFY_SOURCE makes of the two calls above. */
GS_EXPORT int __poll_chk(struct pollfd *set, nfds_t count, int timeout, size_t size) {
    return poll(set, gs_fortified(count, size / sizeof *set), timeout);
}

GS_EXPORT int __ppoll_chk(struct pollfd *set, nfds_t count, const struct timespec *timeout,
                          const sigset_t *mask, size_t size) {
    return ppoll(set, gs_fortified(count, size / sizeof *set), timeout, mask);
}

static int await_epoll(struct gs_thread *self, int fd, struct epoll_event *events, int capacity,
                       const struct timespec *timeout, const sigset_t *mask, const void *caller) {
    GS_CALL(call, fd, GS_NEEDS_ANY);
    struct masked masked;
    uint64_t deadline = begin(self, 1, timeout, mask, &masked, caller);
    /* Asking first also lets the kernel refuse wrong arguments. */
    int result;
    for (enum gs_woke woke = GS_WOKEN;; woke = gs_await_one(self, &call, POLLIN, deadline, false)) {
        pthread_testcancel();
        bool ends = deadline <= gs_clock.now || gs_is_ready(call.fd, POLLIN);
        if (woke != GS_INTERRUPTED && ends &&
            gs_delay_loop(self, &(struct gs_loop){.epoll = call.fd}, deadline) == GS_LOOP_INTERRUPTED)
            woke = GS_INTERRUPTED;
        result = (int)gs_libc_result(woke == GS_INTERRUPTED ? -EINTR
                                                            : gs_epoll_on_time(call.fd, events, capacity));
        if (result != 0 || woke != GS_WOKEN || deadline <= gs_clock.now)
            break;
    }
    int error = errno;
    unmask(&masked);
    errno = error;
    return result;
}

GS_EXPORT int epoll_pwait(int fd, struct epoll_event *events, int capacity, int timeout,
                          const sigset_t *mask) {
    struct gs_thread *self = gs_controlled();
    return self ? await_epoll(self, fd, events, capacity, MILLISECONDS(timeout), mask, GS_CALLER)
                : GS_REAL(epoll_pwait)(fd, events, capacity, timeout, mask);
}

GS_EXPORT int epoll_wait(int fd, struct epoll_event *events, int capacity, int timeout) {
    return epoll_pwait(fd, events, capacity, timeout, NULL);
}

/* glibc has had it only since 2.35, so the real one is the system call. */
GS_EXPORT int epoll_pwait2(int fd, struct epoll_event *events, int capacity, const struct timespec *timeout,
                           const sigset_t *mask) {
    struct gs_thread *self = gs_controlled();
    if (self && gs_length_valid(timeout))
        return await_epoll(self, fd, events, capacity, timeout, mask, GS_CALLER);
    int type;
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &type);
    long result = gs_syscall(SYS_epoll_pwait2, fd, events, capacity, timeout, mask, sizeof(uint64_t));
    pthread_setcanceltype(type, NULL);
    return (int)gs_libc_result(result);
}

/* The three sets of select(), and the event that each asks about. */
enum { SET_COUNT = 3 };
static const short set_events[SET_COUNT] = {POLLIN, POLLOUT, POLLPRI};

static short events_asked(fd_set *const *sets, int fd) {
    short events = 0;
    for (size_t i = 0; i < SET_COUNT; i++)
        if (sets[i] && FD_ISSET(fd, sets[i]))
            events = (short)(events | set_events[i]);
    return events;
}

/* Leaves in the sets what the last poll found, and returns how many bits that is. */
static int report(fd_set *const *sets, const struct pollfd *set, nfds_t count) {
    int found = 0;
    for (const struct pollfd *entry = set; entry < set + count; entry++)
        for (size_t i = 0; i < SET_COUNT; i++)
            if (gs_selected_events(entry) & set_events[i])
                found++;
            else if (entry->events & set_events[i])
                FD_CLR(entry->fd, sets[i]);
    return found;
}

static bool any_closed(const struct pollfd *set, nfds_t count) {
    for (nfds_t i = 0; i < count; i++)
        if (set[i].revents & POLLNVAL)
            return true;
    return false;
}

GS_EXPORT int pselect(int limit, fd_set *reads, fd_set *writes, fd_set *errors,
                      const struct timespec *timeout, const sigset_t *mask) {
    struct gs_thread *self = gs_controlled();
    if (!self || limit < 0 || limit > FD_SETSIZE || !gs_length_valid(timeout))
        return GS_REAL(pselect)(limit, reads, writes, errors, timeout, mask);
    fd_set *const sets[SET_COUNT] = {reads, writes, errors};
    nfds_t count = 0;
    for (int fd = 0; fd < limit; fd++)
        count += events_asked(sets, fd) != 0;
    struct pollfd set[count + 1];
    for (int fd = 0, filled = 0; fd < limit; fd++)
        if (events_asked(sets, fd))
            set[filled++] = (struct pollfd){fd, events_asked(sets, fd), 0};
    if (!await_events(self, set, count, true, timeout, mask, GS_CALLER))
        return -1;
    /* A descriptor that was closed during the wait is no error, as one that was closed before it is. */
    bool has_waited = self->retries > 0;
    gs_poll_on_time(set, count);
    return !has_waited && any_closed(set, count)
               ? GS_REAL(pselect)(limit, reads, writes, errors, &(struct timespec){0}, NULL)
               : report(sets, set, count);
}

GS_EXPORT int select(int limit, fd_set *reads, fd_set *writes, fd_set *errors, struct timeval *timeout) {
    if (!gs_controlled() || (timeout && (timeout->tv_sec < 0 || timeout->tv_usec < 0)))
        return GS_REAL(select)(limit, reads, writes, errors, timeout);
    if (!timeout)
        return pselect(limit, reads, writes, errors, NULL, NULL);
    struct timespec length = {timeout->tv_sec + timeout->tv_usec / 1000000,
                              timeout->tv_usec % 1000000 * 1000};
    uint64_t deadline = gs_deadline_after(&length);
    int result = pselect(limit, reads, writes, errors, &length, NULL);
    length = gs_time_left(deadline);
    TIMESPEC_TO_TIMEVAL(timeout, &length);
    return result;
}

/* Waiting in the scheduler until a descriptor is ready, and closing one for which a thread waits.
 *
 * The kernel holds on to the files that a blocked call uses, so closing their descriptors does not end the
 * call. To do the same, close() first makes a duplicate for each thread that waits, to be polled instead. */
#include "runtime/intercept/descriptors.h"
#include "runtime/intercept/event_loop.h"
#include "runtime/intercept/file_log.h"
#include "runtime/intercept/sockets.h"
#include "runtime/intercept/stamps.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <termios.h>
#include <unistd.h>

#define MAX_KEPT 256      /* past it, a waiter finds its descriptor closed */
#define FIRST_KEPT_FD 768 /* far from the numbers that the program gets, and below the usual limit */

static struct kept {
    const struct gs_thread *thread;
    int original, duplicate;
} kept[MAX_KEPT];
static size_t kept_count;
static uint64_t signalfd_signals; /* those that any signalfd of this process has been told to report */

struct watch {
    struct gs_thread *thread;
    struct pollfd *set;
    nfds_t count;
    bool as_select;
    uint64_t own_signals; /* those of signalfd_signals that were pending for the thread when it blocked */
};

static void replace(const struct watch *watch, int from, int to) {
    for (nfds_t i = 0; i < watch->count; i++)
        if (watch->set[i].fd == from)
            watch->set[i].fd = to;
}

static void use_duplicates(const struct watch *watch, bool use) {
    for (const struct kept *each = kept; each < kept + kept_count; each++)
        if (each->thread == watch->thread)
            replace(watch, use ? each->original : each->duplicate, use ? each->duplicate : each->original);
}

/* Returns one of the thread's duplicates, which is then the caller's to close; or -1. */
static int take_duplicate(const struct gs_thread *thread) {
    for (struct kept *each = kept; each < kept + kept_count; each++)
        if (each->thread == thread) {
            int duplicate = each->duplicate;
            *each = kept[--kept_count];
            return duplicate;
        }
    return -1;
}

static void end_watch(const struct watch *watch) {
    watch->thread->awaited_fd = 0;
    for (int duplicate; (duplicate = take_duplicate(watch->thread)) >= 0; gs_sched.io_happened = true)
        gs_syscall(SYS_close, duplicate);
}

short gs_selected_events(const struct pollfd *entry) {
    short seen = entry->revents;
    if (seen & (POLLHUP | POLLERR | POLLNVAL))
        seen |= POLLIN;
    if (seen & (POLLERR | POLLNVAL))
        seen |= POLLOUT;
    if (seen & POLLNVAL)
        seen |= POLLPRI;
    return (short)(seen & entry->events);
}

static bool any_ready(const struct watch *watch) {
    use_duplicates(watch, true);
    long count = gs_syscall(SYS_ppoll, watch->set, watch->count, &(struct timespec){0});
    use_duplicates(watch, false);
    if (count <= 0 || !watch->as_select)
        return count != 0;
    for (nfds_t i = 0; i < watch->count; i++)
        if (gs_selected_events(&watch->set[i]))
            return true;
    return false;
}

/* A signalfd shows a signal that was sent to one thread only to that thread, so it has to look for itself. */
static uint64_t own_signals(const struct gs_thread *thread) {
    return signalfd_signals ? gs_thread_signal_set(thread, "SigPnd:") & signalfd_signals : 0;
}

static bool is_over(const struct gs_wait *wait) {
    const struct watch *watch = wait->data;
    return own_signals(watch->thread) != watch->own_signals || any_ready(watch);
}

static enum gs_reach reach(const struct gs_wait *wait) {
    const struct watch *watch = wait->data;
    use_duplicates(watch, true);
    enum gs_reach widest = gs_reach_of_set(watch->set, watch->count);
    use_duplicates(watch, false);
    /* A packet that was on its way at the last poll may have arrived since. */
    return gs.channel->sockets.summary.has_own_client && any_ready(watch) ? GS_REACH_WORLD : widest;
}

static enum gs_woke await_watch(struct watch *watch, uint64_t deadline, bool restartable) {
    struct gs_wait wait = {.kind = GS_WAIT_IO,
                           .deadline = deadline,
                           .interruptible = true,
                           .restartable = restartable,
                           .is_over = watch->count ? is_over : NULL,
                           .reach = reach,
                           .data = watch};
    enum gs_woke woke = GS_WOKEN;
    for (pthread_testcancel(); woke == GS_WOKEN && !any_ready(watch); pthread_testcancel()) {
        watch->own_signals = own_signals(watch->thread);
        woke = gs_block(watch->thread, &wait);
    }
    return woke;
}

enum gs_woke gs_await_set(struct gs_thread *self, struct pollfd *set, nfds_t count, bool as_select,
                          uint64_t deadline) {
    __attribute__((cleanup(end_watch))) struct watch watch = {self, set, count, as_select, 0};
    return await_watch(&watch, deadline, false);
}

enum gs_woke gs_await_one(struct gs_thread *self, struct gs_call *call, short events, uint64_t deadline,
                          bool restartable) {
    struct pollfd one = {call->fd, events, 0};
    __attribute__((cleanup(end_watch))) struct watch watch = {self, &one, 1, false, 0};
    self->awaited_fd = call->fd + 1;
    enum gs_woke woke = await_watch(&watch, deadline, restartable);
    int duplicate = take_duplicate(self);
    if (duplicate >= 0) {
        call->fd = duplicate;
        call->is_duplicate = true;
    }
    return woke;
}

/* A terminal with no least number of characters returns from a read when its own timer says so. */
static bool is_impatient_terminal(int fd) {
    struct termios mode;
    return gs_syscall(SYS_ioctl, fd, TCGETS, &mode) == 0 && !(mode.c_lflag & ICANON) && !mode.c_cc[VMIN];
}

/* Whether the kernel would answer the call at once, though the descriptor is not ready. */
static bool never_waits(const struct gs_call *call, short events) {
    long flags = gs_syscall(SYS_fcntl, call->fd, F_GETFL);
    if ((flags & O_NONBLOCK) || (flags & O_ACCMODE) == (events == POLLIN ? O_WRONLY : O_RDONLY))
        return true;
    int listens = 0;
    socklen_t size = sizeof listens;
    if (gs_syscall(SYS_getsockopt, call->fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) == 0)
        return listens != (call->needs == GS_NEEDS_LISTENER);
    return call->needs != GS_NEEDS_ANY || (events == POLLIN && is_impatient_terminal(call->fd));
}

bool gs_await_call(struct gs_thread *self, struct gs_call *call, short events) {
    if (call->fd < 0 || gs_is_ready(call->fd, events) || never_waits(call, events))
        return true;
    struct timeval limit = {0};
    socklen_t size = sizeof limit;
    gs_syscall(SYS_getsockopt, call->fd, SOL_SOCKET, events == POLLIN ? SO_RCVTIMEO : SO_SNDTIMEO, &limit,
               &size);
    bool timed = limit.tv_sec || limit.tv_usec;
    uint64_t deadline = gs_deadline_after(
        timed ? &(struct timespec){limit.tv_sec, limit.tv_usec * (long)GS_MICROSECOND} : NULL);
    enum gs_woke woke = gs_await_one(self, call, events, deadline, !timed);
    if (woke != GS_WOKEN)
        errno = woke == GS_TIMED_OUT ? EAGAIN : EINTR;
    return woke == GS_WOKEN;
}

/* A thread that has been woken, and has not had its turn since, is still inside its call. */
static bool waits_for(const struct gs_thread *thread, int fd) {
    if (thread->state == GS_RUNNABLE)
        return thread->awaited_fd == fd + 1 && thread->retries;
    const struct watch *watch = thread->wait && thread->wait->is_over == is_over ? thread->wait->data : NULL;
    for (nfds_t i = 0; watch && i < watch->count; i++)
        if (watch->set[i].fd == fd)
            return true;
    return false;
}

static void keep_for(const struct gs_thread *thread, int fd) {
    for (const struct kept *each = kept; each < kept + kept_count; each++)
        if (each->thread == thread && each->original == fd)
            return; /* the number has been given to another file since */
    long duplicate = kept_count < MAX_KEPT ? gs_syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, FIRST_KEPT_FD) : -1;
    if (duplicate == -EINVAL) /* the limit is lower */
        duplicate = gs_syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, fd);
    if (duplicate >= 0)
        kept[kept_count++] = (struct kept){thread, fd, (int)duplicate};
}

void gs_before_close(int fd) {
    if (fd < 0)
        return;
    FOR_EACH_THREAD (thread)
        if (waits_for(thread, fd))
            keep_for(thread, fd);
    gs_file_locks_before_close(fd);
    if (gs_time_is_virtual())
        gs_stamps_note_close(fd);
    gs_forget_arrival(fd);
    gs_socket_before_close(fd);
}

static int closed(struct gs_thread *self, int fd, int result) {
    if (self) {
        gs_sched.io_happened = true;
        gs_timerfd_after_close(fd);
    }
    return result;
}

static struct gs_thread *closing(int fd) {
    struct gs_thread *self = gs_controlled();
    if (self)
        gs_before_close(fd);
    return self;
}

GS_EXPORT int close(int fd) {
    gs_file_point(); /* It may release a lock, or end a pipe. */
    struct gs_thread *self = closing(fd);
    return closed(self, fd, GS_REAL(close)(fd));
}

GS_EXPORT int dup2(int from, int to) {
    struct gs_thread *self = from == to || !gs_takes_turns() ? NULL : closing(to);
    return closed(self, to, GS_REAL(dup2)(from, to));
}

GS_EXPORT int dup3(int from, int to, int flags) {
    struct gs_thread *self = from == to || !gs_takes_turns() ? NULL : closing(to);
    return closed(self, to, GS_REAL(dup3)(from, to, flags));
}

GS_EXPORT int signalfd(int fd, const sigset_t *signals, int flags) {
    int result = GS_REAL(signalfd)(fd, signals, flags);
    if (result >= 0)
        signalfd_signals |= signals->__val[0];
    return result;
}

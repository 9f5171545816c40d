/* What the wrappers that wait for descriptors share. */
#ifndef GS_INTERCEPT_DESCRIPTORS_H
#define GS_INTERCEPT_DESCRIPTORS_H

#include "runtime/intercept/intercept.h"

/* What a call needs of its descriptor. The kernel refuses the wrong kind at once, and so must we. */
enum gs_needs { GS_NEEDS_ANY, GS_NEEDS_SOCKET, GS_NEEDS_LISTENER };

/* One call on one descriptor. A call that is blocked in the kernel keeps its file open when another thread
 * closes the descriptor. Ours then goes on with a duplicate, which is closed when the call ends. */
struct gs_call {
    int fd;
    enum gs_needs needs;
    bool is_duplicate;
};

static inline void gs_end_call(const struct gs_call *call) {
    if (call->is_duplicate) {
        gs_syscall(SYS_close, call->fd);
        gs_sched.io_happened = true;
    }
}

/* The clean-up also runs when the thread is cancelled. */
#define GS_CALL(name, descriptor, kind) \
    __attribute__((cleanup(gs_end_call))) struct gs_call name = {.fd = (descriptor), .needs = (kind)}

/* await.c */
/* Waits until one of the descriptors is ready, as poll() sees it or, with `as_select`, as select() does. */
enum gs_woke gs_await_set(struct gs_thread *self, struct pollfd *set, nfds_t count, bool as_select,
                          uint64_t deadline);
/* Waits until the descriptor is ready. With `restartable`, a handler with SA_RESTART does not end the wait.
 */
enum gs_woke gs_await_one(struct gs_thread *self, struct gs_call *call, short events, uint64_t deadline,
                          bool restartable);
/* Waits as the call would, which may be not at all. Returns false, with errno set, if it should fail. */
bool gs_await_call(struct gs_thread *self, struct gs_call *call, short events);
/* Those of the entry's events that select() would report, after a poll. */
short gs_selected_events(const struct pollfd *entry);

/* write.c: sleeps for a moment before another try. Returns false, with errno set, after a signal. */
bool gs_await_retry(struct gs_thread *self);

/* reach.c: who could make one of the descriptors ready. Only the thread that has the turn may ask. */
enum gs_reach gs_reach_of_set(const struct pollfd *set, nfds_t count);

static inline bool gs_is_ready(int fd, short events) {
    struct pollfd one = {fd, events, 0};
    return gs_syscall(SYS_ppoll, &one, 1, &(struct timespec){0}) != 0;
}

/* The point before a call. Returns the calling thread, or NULL if it is not under control. */
__attribute__((always_inline)) static inline struct gs_thread *gs_point_before_call(int fd) {
    struct gs_thread *self = gs_controlled();
    if (self)
        gs_interruptible_point(self, GS_EV_IO, (void *)(intptr_t)(fd + 1), GS_CALLER);
    return self;
}

/* The same for a call that is tried at once, and so may end another thread's wait. */
__attribute__((always_inline)) static inline struct gs_thread *gs_io_point(int fd) {
    struct gs_thread *self = gs_point_before_call(fd);
    if (self)
        gs_sched.io_happened = true;
    return self;
}

#endif

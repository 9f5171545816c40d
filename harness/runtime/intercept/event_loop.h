/* The delays that an event loop can meet. A loop is any wait in epoll, or in poll() or select() for several
 * descriptors. There are two delays, and neither touches the loop's own queues, so the orders that it
 * guarantees stay.
 *
 *   - The thread wakes late, as on a busy machine. Its timers are late then, and several are due at once.
 *   - What has come to a TCP or UDP socket shows late, as on a network. The wait leaves the socket out until
 *     then. Pipes and Unix sockets have no network between their ends, and are never late. */
#ifndef GS_INTERCEPT_EVENT_LOOP_H
#define GS_INTERCEPT_EVENT_LOOP_H

#include "runtime/intercept/descriptors.h"

#include <sys/epoll.h>

/* One wait of a loop: for an epoll descriptor, or with -1 there for a set. */
struct gs_loop {
    int epoll;
    struct pollfd *set;
    nfds_t count;
    bool as_select;
};

/* After GS_LOOP_WAITS_AGAIN, another thread has taken what was there, and the deadline is still ahead. */
enum gs_loop_state { GS_LOOP_GOES_ON, GS_LOOP_WAITS_AGAIN, GS_LOOP_INTERRUPTED };

/* Call it when the wait would end. It adds the run's delays. */
enum gs_loop_state gs_delay_loop(struct gs_thread *self, const struct gs_loop *loop, uint64_t deadline);
/* These two ask the kernel without waiting, and leave late sockets out. They return as system calls do. */
long gs_poll_on_time(struct pollfd *set, nfds_t count);
long gs_epoll_on_time(int epoll, struct epoll_event *events, int capacity);
/* The program reads from the descriptor or closes it, so whatever is there next has newly come. */
void gs_forget_arrival(int fd);

#endif

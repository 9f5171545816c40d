/* POSIX message queues. On Linux a queue is a descriptor, and can be polled. */
#include "runtime/intercept/descriptors.h"

#include <errno.h>
#include <mqueue.h>

/* With this deadline the real call does all that it would, but never waits. */
static const struct timespec long_ago;

/* After a try that failed: waits for the queue if the call would have. Returns whether to try again. */
static bool await_queue(struct gs_thread *self, struct gs_call *call, short events,
                        const struct timespec *time) {
    if (errno != ETIMEDOUT)
        return false;
    enum gs_woke woke = gs_await_one(self, call, events, gs_deadline_at(CLOCK_REALTIME, time), true);
    gs_sched.io_happened = true;
    errno = woke == GS_INTERRUPTED ? EINTR : ETIMEDOUT;
    return woke == GS_WOKEN;
}

GS_EXPORT int mq_timedsend(mqd_t queue, const char *data, size_t size, unsigned priority,
                           const struct timespec *time) {
    GS_MAY_BE_NULL(time);
    GS_CALL(call, queue, GS_NEEDS_ANY);
    struct gs_thread *self = gs_io_point(queue);
    if (!self || !gs_length_valid(time))
        return GS_REAL(mq_timedsend)(queue, data, size, priority, time);
    int result;
    do
        result = GS_REAL(mq_timedsend)(call.fd, data, size, priority, &long_ago);
    while (result < 0 && await_queue(self, &call, POLLOUT, time));
    return result;
}

GS_EXPORT ssize_t mq_timedreceive(mqd_t queue, char *data, size_t size, unsigned *priority,
                                  const struct timespec *time) {
    GS_MAY_BE_NULL(time);
    GS_CALL(call, queue, GS_NEEDS_ANY);
    struct gs_thread *self = gs_io_point(queue);
    if (!self || !gs_length_valid(time))
        return GS_REAL(mq_timedreceive)(queue, data, size, priority, time);
    ssize_t result;
    do
        result = GS_REAL(mq_timedreceive)(call.fd, data, size, priority, &long_ago);
    while (result < 0 && await_queue(self, &call, POLLIN, time));
    return result;
}

/* Read through this, the missing deadline gets past the declarations that forbid one. */
static const struct timespec *volatile no_deadline;

GS_EXPORT int mq_send(mqd_t queue, const char *data, size_t size, unsigned priority) {
    return mq_timedsend(queue, data, size, priority, no_deadline);
}

GS_EXPORT ssize_t mq_receive(mqd_t queue, char *data, size_t size, unsigned *priority) {
    return mq_timedreceive(queue, data, size, priority, no_deadline);
}

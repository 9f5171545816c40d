/* A message whose parts are sent or received over several calls. The caller's list is never changed. */
#ifndef GS_INTERCEPT_PARTS_H
#define GS_INTERCEPT_PARTS_H

#include <limits.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/uio.h>

/* Returns 0 for a list that the kernel would refuse, as for an empty one: neither waits. */
static inline size_t gs_size_of_parts(const struct iovec *parts, size_t count) {
    size_t size = 0;
    for (size_t i = 0; parts && count <= IOV_MAX && i < count; i++)
        size += parts[i].iov_len;
    return size;
}

/* What to pass next, once `done` bytes are through, which is less than all. If a part is half done, that is
 * only its other half, which is stored in `half`. Ancillary data goes with the first byte alone. */
static inline struct msghdr gs_rest_of(const struct msghdr *whole, size_t done, struct iovec *half) {
    struct msghdr rest = *whole;
    if (!done)
        return rest;
    rest.msg_control = NULL;
    rest.msg_controllen = 0;
    for (; done >= rest.msg_iov->iov_len; rest.msg_iov++, rest.msg_iovlen--)
        done -= rest.msg_iov->iov_len;
    if (done) {
        *half = (struct iovec){(char *)rest.msg_iov->iov_base + done, rest.msg_iov->iov_len - done};
        rest.msg_iov = half;
        rest.msg_iovlen = 1;
    }
    return rest;
}

#endif

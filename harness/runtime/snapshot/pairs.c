/* Forks share a pipe or a socket pair. If this process has both of its ends, as an event loop does in order
 * to wake itself, each run gets a new one. The template's own is never touched, so it serves as the model. */
#include "runtime/intercept/sockets.h"
#include "runtime/snapshot/snapshot.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define MAX_ENDS 64
#define MOST_UNREAD 512 /* bytes in a socket; an event loop leaves one for each time that it was woken */

/* A descriptor of one end. Its duplicates have the same key, and those of the other end have `partner`. */
static struct end {
    int fd;
    bool is_pipe;
    uint64_t key, partner;
} ends[MAX_ENDS];
static size_t end_count;

void gs_forget_pairs(void) {
    end_count = 0;
}

static int unread_bytes(int fd) {
    int count = -1;
    gs_syscall(SYS_ioctl, fd, FIONREAD, &count);
    return count;
}

/* Returns 0 if the kernel does not tell. */
static uint32_t inode_of_peer(uint32_t inode) {
    struct {
        struct nlmsghdr head;
        struct unix_diag_req body;
    } question = {
        {.nlmsg_len = sizeof question, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
        {.sdiag_family = AF_UNIX,
         .udiag_ino = inode,
         .udiag_show = UDIAG_SHOW_PEER,
         .udiag_cookie = {UINT32_MAX, UINT32_MAX}}};
    struct {
        struct nlmsghdr head;
        struct unix_diag_msg body;
        struct nlattr attribute;
        uint32_t peer;
    } answer = {0};
    long link = gs_syscall(SYS_socket, AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (link < 0)
        return 0;
    if (gs_syscall(SYS_write, link, &question, sizeof question) == sizeof question)
        gs_syscall(SYS_recvfrom, link, &answer, sizeof answer, MSG_DONTWAIT, NULL, NULL);
    gs_syscall(SYS_close, link);
    bool has_peer =
        answer.head.nlmsg_type == SOCK_DIAG_BY_FAMILY && answer.attribute.nla_type == UNIX_DIAG_PEER;
    return has_peer ? answer.peer : 0;
}

/* Whether the socket has no name, is not shut down, and holds nothing but a few plain bytes. */
static bool is_plain_socket(int fd) {
    char bytes[MOST_UNREAD];
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, sizeof bytes}, .msg_iovlen = 1};
    struct gs_address own = gs_address_of(fd, SYS_getsockname);
    if (own.any.sa_family != AF_UNIX || own.size != sizeof(sa_family_t) || gs_is_ready(fd, POLLRDHUP))
        return false;
    return !gs_is_ready(fd, POLLIN) ||
           (gs_socket_option(fd, SOL_SOCKET, SO_TYPE) == SOCK_STREAM &&
            gs_syscall(SYS_recvmsg, fd, &message, MSG_PEEK | MSG_DONTWAIT) == unread_bytes(fd) &&
            !(message.msg_flags & MSG_CTRUNC));
}

bool gs_keep_end_of_pair(int fd) {
    struct stat file = {0};
    struct statfs system = {0};
    long flags = gs_syscall(SYS_fcntl, fd, F_GETFL);
    gs_syscall(SYS_fstat, fd, &file);
    gs_syscall(SYS_fstatfs, fd, &system);
    if (end_count == MAX_ENDS || (flags & (O_ASYNC | O_DIRECT)))
        return false;
    if (system.f_type == PIPEFS_MAGIC && (flags & O_ACCMODE) != O_RDWR) {
        /* Both ends of a pipe have one inode, so the lowest bit of the key tells them apart. */
        uint64_t key = file.st_ino << 1 | ((flags & O_ACCMODE) == O_WRONLY);
        ends[end_count++] = (struct end){fd, true, key, key ^ 1};
        return true;
    }
    if (!S_ISSOCK(file.st_mode) || !is_plain_socket(fd))
        return false;
    ends[end_count++] = (struct end){fd, false, file.st_ino, inode_of_peer(file.st_ino)};
    return true;
}

static const struct end *first_with(bool is_pipe, uint64_t key) {
    for (const struct end *each = ends; each < ends + end_count; each++)
        if (each->is_pipe == is_pipe && each->key == key)
            return each;
    return NULL;
}

int gs_end_without_partner(void) {
    for (const struct end *each = ends; each < ends + end_count; each++)
        if (!first_with(each->is_pipe, each->partner))
            return each->fd;
    return -1;
}

static void copy_socket(int model, int fresh, int fresh_peer) {
    static const int options[] = {SO_RCVTIMEO, SO_SNDTIMEO, SO_PASSCRED, SO_RCVLOWAT};
    static const int buffers[] = {SO_SNDBUF, SO_RCVBUF};
    char bytes[MOST_UNREAD];
    long unread = gs_syscall(SYS_recvfrom, model, bytes, sizeof bytes, MSG_PEEK | MSG_DONTWAIT, NULL, NULL);
    if (unread > 0)
        gs_syscall(SYS_write, fresh_peer, bytes, unread);
    for (size_t i = 0; i < sizeof options / sizeof *options; i++) {
        socklen_t size = sizeof bytes;
        if (gs_syscall(SYS_getsockopt, model, SOL_SOCKET, options[i], bytes, &size) == 0)
            gs_syscall(SYS_setsockopt, fresh, SOL_SOCKET, options[i], bytes, size);
    }
    /* The kernel doubles the size that it is given. */
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++)
        gs_set_socket_option(fresh, SOL_SOCKET, buffers[i],
                             gs_socket_option(model, SOL_SOCKET, buffers[i]) / 2);
}

static void put_in_place(const struct end *model, int fresh) {
    gs_syscall(SYS_fcntl, fresh, F_SETFL, gs_syscall(SYS_fcntl, model->fd, F_GETFL));
    for (const struct end *each = model; each < ends + end_count; each++)
        if (each->is_pipe == model->is_pipe && each->key == model->key)
            gs_syscall(SYS_dup3, fresh, each->fd,
                       gs_syscall(SYS_fcntl, each->fd, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0);
    gs_syscall(SYS_close, fresh);
}

/* For a pipe, `one` is the end that reads. */
static void renew(const struct end *one, const struct end *other) {
    int fresh[2];
    long result = one->is_pipe ? gs_syscall(SYS_pipe2, fresh, 0)
                               : gs_syscall(SYS_socketpair, AF_UNIX,
                                            gs_socket_option(one->fd, SOL_SOCKET, SO_TYPE), 0, fresh);
    if (result < 0)
        gs_refuse(125, "cannot renew descriptor %d for a run: error %ld", one->fd, -result);
    if (one->is_pipe) {
        gs_syscall(SYS_fcntl, fresh[1], F_SETPIPE_SZ, gs_syscall(SYS_fcntl, one->fd, F_GETPIPE_SZ));
        gs_syscall(SYS_tee, one->fd, fresh[1], unread_bytes(one->fd), SPLICE_F_NONBLOCK);
    } else {
        copy_socket(one->fd, fresh[0], fresh[1]);
        copy_socket(other->fd, fresh[1], fresh[0]);
    }
    put_in_place(one, fresh[0]);
    put_in_place(other, fresh[1]);
}

void gs_renew_pairs(void) {
    for (const struct end *each = ends; each < ends + end_count; each++)
        if (each->key < each->partner && each == first_with(each->is_pipe, each->key))
            renew(each, first_with(each->is_pipe, each->partner));
}

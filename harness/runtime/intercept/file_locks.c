/* Locks on files: flock(), and the record locks of fcntl() and lockf().
 *
 * The kernel has no way to wait for such a lock without taking it. So while processes take turns, the wait is
 * polled by trying the lock. The family lists who has taken which, so that a wait for a process of the run
 * takes no real time, and a deadlock names the owner. */
#include "runtime/intercept/descriptors.h"
#include "runtime/intercept/file_log.h"

#include <stdarg.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* A call that does not wait: flock(fd, command), or with a range fcntl(fd, command, range). */
struct attempt {
    int fd, command;
    struct flock *range;
    struct stat file;
};

static bool has_listed_a_lock;

static long try_lock(const struct attempt *attempt) {
    return attempt->range ? gs_syscall(SYS_fcntl, attempt->fd, attempt->command, attempt->range)
                          : gs_syscall(SYS_flock, attempt->fd, attempt->command);
}

static bool is_refusal(long result) {
    return result == -EAGAIN || result == -EACCES;
}

#define FOR_EACH_LOCK(lock)                                            \
    for (struct gs_file_lock * (lock) = gs.channel->family.file_locks; \
         (lock) < gs.channel->family.file_locks + GS_MAX_FILE_LOCKS; (lock)++)

static void forget_lock(int fd) {
    FOR_EACH_LOCK(lock)
    if (lock->thread && lock->pid == gs.process->pid && lock->fd == fd)
        lock->thread = 0;
}

void gs_file_locks_before_close(int fd) {
    if (has_listed_a_lock)
        forget_lock(fd);
}

static void list_lock(int fd) {
    struct stat file;
    forget_lock(fd);
    if (gs_syscall(SYS_fstat, fd, &file) != 0)
        return;
    has_listed_a_lock = true;
    FOR_EACH_LOCK(lock)
    if (!lock->thread || (lock->pid != gs.process->pid && !gs_seat_of(lock->pid))) {
        *lock = (struct gs_file_lock){file.st_dev, file.st_ino, gs_self->id, gs.process->pid, fd};
        return;
    }
}

/* The process that the kernel says has a record lock in the way, or 0. */
static pid_t pid_in_the_way(const struct attempt *attempt) {
    if (attempt->command != F_SETLK || !attempt->range)
        return 0;
    struct flock range = *attempt->range;
    return gs_syscall(SYS_fcntl, attempt->fd, F_GETLK, &range) == 0 && range.l_type != F_UNLCK ? range.l_pid
                                                                                               : 0;
}

static uint32_t owner(const struct gs_wait *wait) {
    const struct attempt *attempt = wait->data;
    pid_t pid = pid_in_the_way(attempt);
    FOR_EACH_LOCK(lock)
    if (lock->thread && lock->device == attempt->file.st_dev && lock->inode == attempt->file.st_ino &&
        (lock->pid != gs.process->pid || lock->fd != attempt->fd) && (pid <= 0 || lock->pid == pid) &&
        gs_seat_of(lock->pid))
        return lock->thread;
    const struct gs_seat *seat = gs_seat_of(pid);
    return seat ? seat->thread : 0;
}

static enum gs_reach reach(const struct gs_wait *wait) {
    return owner(wait) ? GS_REACH_FAMILY : GS_REACH_WORLD;
}

/* Taking the lock here does no harm, since the waiter's own try then succeeds too. */
static bool is_over(const struct gs_wait *wait) {
    return !is_refusal(try_lock(wait->data));
}

/* The kernel refuses to wait for a record lock if that would close a cycle of processes. It does not see our
 * waits, so we do the same. */
static bool would_deadlock(pid_t pid) {
    for (unsigned length = 0; length < GS_MAX_SEATS && pid != gs.process->pid; length++) {
        const struct gs_seat *seat = gs_seat_of(pid);
        if (!seat)
            return false;
        pid = seat->awaited_pid;
    }
    return pid == gs.process->pid;
}

/* A process that has released a lock must not seem to be waited for any more. */
static void end_waits_for_us(void) {
    FOR_EACH_SEAT(seat)
    atomic_compare_exchange_strong(&seat->awaited_pid, &(int32_t){gs.process->pid}, 0);
}

static long await_lock(struct gs_thread *self, struct attempt *attempt) {
    struct gs_wait wait = {.kind = GS_WAIT_FILE_LOCK,
                           .interruptible = true,
                           .restartable = true,
                           .is_over = is_over,
                           .reach = reach,
                           .owner = owner,
                           .data = attempt};
    struct gs_seat *seat = gs_member.seat;
    long result;
    gs_syscall(SYS_fstat, attempt->fd, &attempt->file);
    while (is_refusal(result = try_lock(attempt))) {
        pid_t pid = pid_in_the_way(attempt);
        if (would_deadlock(pid))
            return -EDEADLK;
        seat->awaited_pid = pid;
        enum gs_woke woke = gs_block(self, &wait);
        seat->awaited_pid = 0;
        if (woke == GS_INTERRUPTED)
            return is_refusal(result = try_lock(attempt)) ? -EINTR : result;
    }
    return result;
}

/* The calling thread has passed its point. Locks are listed even before there is a family, since a parent may
 * take one and then fork. */
static int change_lock(struct gs_thread *self, struct attempt attempt, bool unlocks, bool waits) {
    gs_note_descriptor(attempt.fd, unlocks ? GS_FILE_UNLOCK : GS_FILE_LOCK);
    long result = waits && !unlocks ? await_lock(self, &attempt) : try_lock(&attempt);
    gs_sched.io_happened = true;
    if (result == 0 && unlocks) {
        forget_lock(attempt.fd);
        end_waits_for_us();
    } else if (result == 0) {
        list_lock(attempt.fd);
    }
    return (int)gs_libc_result(result);
}

GS_EXPORT int flock(int fd, int operation) {
    struct gs_thread *self = gs_io_point(fd);
    if (!self)
        return GS_REAL(flock)(fd, operation);
    bool waits = !(operation & LOCK_NB);
    struct attempt attempt = {.fd = fd, .command = operation | LOCK_NB};
    if (gs_member.seat)
        return change_lock(self, attempt, operation & LOCK_UN, waits);
    /* Nothing tells us who has the lock, so the waiter sleeps and tries again. */
    int result;
    while ((result = change_lock(self, attempt, operation & LOCK_UN, false)) != 0 && waits &&
           errno == EWOULDBLOCK && gs_await_retry(self))
        continue;
    return result;
}

static bool is_readable(const struct flock *range) {
    return gs_syscall(SYS_faccessat, AT_FDCWD, range, F_OK) != -EFAULT;
}

/* Without a family, a wait is left to the kernel, and the thread is loose meanwhile. */
__attribute__((always_inline)) static inline int control(int fd, int command, void *argument) {
    bool waits = command == F_SETLKW || command == F_OFD_SETLKW;
    bool locks = waits || command == F_SETLK || command == F_OFD_SETLK;
    struct gs_thread *self = locks && (!waits || gs_member.seat) ? gs_controlled() : NULL;
    if (!self || !is_readable(argument) || (!gs_member.seat && !gs_logs_files()))
        return GS_REAL(fcntl)(fd, command, argument);
    struct flock *range = argument;
    self->signalled = GS_NOT_SIGNALLED;
    gs_file_point();
    command = command == F_SETLKW ? F_SETLK : command == F_OFD_SETLKW ? F_OFD_SETLK : command;
    if (waits && !gs_member.seat) /* The supervisor has released the run meanwhile. */
        return GS_REAL(fcntl)(fd, command == F_SETLK ? F_SETLKW : F_OFD_SETLKW, argument);
    return change_lock(self, (struct attempt){.fd = fd, .command = command, .range = range},
                       range->l_type == F_UNLCK, waits);
}

/* On x86-64 and aarch64 it does no harm to read an argument that the caller did not pass. */
#define LOCK_FAMILY(fcntl, lockf)                                                              \
    GS_EXPORT int fcntl(int fd, int command, ...) {                                            \
        va_list rest;                                                                          \
        va_start(rest, command);                                                               \
        void *argument = va_arg(rest, void *);                                                 \
        va_end(rest);                                                                          \
        return control(fd, command, argument);                                                 \
    }                                                                                          \
    GS_EXPORT int lockf(int fd, int command, off_t length) {                                   \
        struct flock range = {command == F_ULOCK ? F_UNLCK : F_WRLCK, SEEK_CUR, 0, length, 0}; \
        if (command != F_ULOCK && command != F_LOCK && command != F_TLOCK)                     \
            return GS_REAL(lockf)(fd, command, length);                                        \
        return control(fd, command == F_LOCK ? F_SETLKW : F_SETLK, &range);                    \
    }
LOCK_FAMILY(fcntl, lockf)
LOCK_FAMILY(fcntl64, lockf64)

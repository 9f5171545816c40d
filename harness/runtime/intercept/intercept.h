/* Wrappers for libc, one family a file. A wrapper passes a point, tries the real operation without
 * blocking, and blocks in the scheduler between tries. So the real objects always hold the true state,
 * for other processes and for threads that are not under control. */
#ifndef GS_INTERCEPT_H
#define GS_INTERCEPT_H

#include "runtime/base/real.h"
#include "runtime/intercept/hooks.h"
#include "runtime/sched/sched.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

#define GS_SHARED_RECHECK GS_MILLISECOND /* of a wait that another process may end without our seeing it */

static inline enum gs_reach gs_reaches_family(const struct gs_wait *wait) {
    (void)wait;
    return GS_REACH_FAMILY;
}

/* mutex.c */
int gs_mutex_acquire(struct gs_thread *self, pthread_mutex_t *mutex, uint64_t deadline);
int gs_mutex_release(struct gs_thread *self, pthread_mutex_t *mutex);
/* For a lock that processes share: what the parent held at the fork is still the parent's to release. */
void gs_forget_inherited_holds(struct gs_thread *self, const void *lock);
/* The point before a thread waits for a lock. */
void gs_lock_point(struct gs_thread *self, const void *lock, enum gs_wait_kind kind, const void *caller);

/* cancel.c */
/* Acts on a cancellation after a wait on `object`. A wake-up that the thread had is then passed on. */
void gs_test_cancel_after_wait(const void *object);

/* condition.c */
void gs_condition_init(void);

/* futex.c: the private futex operations, for wrappers that build on them. Work in any mode. */
void gs_futex_wait(_Atomic uint32_t *word, uint32_t value, enum gs_wait_kind kind);
void gs_futex_wake_all(_Atomic uint32_t *word);
/* The futex and futex_waitv system calls, which return a negated error number. */
long gs_futex(struct gs_thread *self, const long *arguments, const void *caller);
long gs_futex_waitv(const long *arguments);

/* await.c: the calling thread has the turn, and is about to close the descriptor. */
void gs_before_close(int fd);

/* alarm.c and timerfd.c. The kernel runs the timers across an exec, which would lose ours. */
void gs_alarm_hand_to_kernel(void);
void gs_alarm_take_from_kernel(void);
void gs_timerfd_hand_to_kernel(void);
extern size_t gs_timerfd_count; /* 0 if no descriptor has a virtual timer */
bool gs_timerfd_is_virtual(int fd);
/* Eight bytes have been read into `data`. If that was from a virtual timer, puts its count there. */
void gs_timerfd_after_read(int fd, void *data);
void gs_timerfd_after_close(int fd);

/* stat.c: what follows these two system calls when they succeed. */
struct statx;
void gs_translate_statx(struct statx *status);
void gs_note_utimensat(int folder, const char *path, const struct timespec *times, int flags);

/* processors.c: stores the virtual processors that `set` leaves out, or returns an error number. */
int gs_set_affinity(cpu_set_t *barred, size_t size, const cpu_set_t *set);

/* signal.c */
void gs_signals_init(void);
/* Deals with a fault that one of our own breakpoints has raised. Returns false for any other. */
bool gs_is_own_fault(int signal, const siginfo_t *info, ucontext_t *context);
/* Exit handlers need the turn, which a signal handler that calls exit() may lack. */
void gs_before_exit(void);
void gs_signal_own_process(int signal);
/* The same, where `send` has the kernel raise the signal. */
void gs_signal_by(int signal, void (*send)(void *data), void *data);
/* The kernel's own sigaction(). */
int gs_real_sigaction(int signal, const struct sigaction *action, struct sigaction *old);

/* exec.c */
void gs_exec_remember_environment(void);

/* children.c */
/* The seat that the calling thread has reserved, for as long as it is inside fork(). */
extern GS_THREAD_LOCAL struct gs_seat *gs_seat_for_child;
/* Returns the child's seat, for gs_seat_confirm(). `execs` says that it will load another program at once. */
struct gs_seat *gs_before_spawn(const void *caller, bool execs);
/* Sends a signal to other processes, as kill() does. */
int gs_signal_others(pid_t pid, int signal, const void *caller);

/* loader.c */
void gs_loader_init(void);

/* entropy.c */
long gs_getrandom(struct gs_thread *self, void *buffer, size_t size);

static inline bool gs_time_is_virtual(void) {
    return gs_takes_turns() && !gs.settings.real_time;
}

/* A signal handler may too, without the turn: handlers set timers anew, and whoever rang one waits for them.
 */
__attribute__((always_inline)) static inline bool gs_may_use_timers(void) {
    return gs_controlled() || gs_takes_turns();
}

/* Turns a negated error number into -1 and errno. */
static inline long gs_libc_result(long result) {
    enum { LAST_ERROR = 4095 };
    if (result >= 0 || result < -LAST_ERROR)
        return result;
    errno = (int)-result;
    return -1;
}

/* For an argument that the kernel lets be NULL, though libc declares it never to be. */
#define GS_MAY_BE_NULL(pointer) __asm__("" : "+r"(pointer))

/* The check that _FORTIFY_SOURCE adds to a call. */
static inline size_t gs_fortified(size_t size, size_t capacity) {
    if (size > capacity)
        abort();
    return size;
}

/* A signal that was handled before a blocking call began does not interrupt it. */
static inline void gs_interruptible_point(struct gs_thread *self, enum gs_event event, const void *object,
                                          const void *caller) {
    self->signalled = GS_NOT_SIGNALLED;
    gs_point(self, event, object, caller);
}

#endif

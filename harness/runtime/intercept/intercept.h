/* Wrappers for libc, one family a file. A wrapper passes a point, tries the real operation without
 * blocking, and blocks in the scheduler between tries. So the real objects always hold the true state,
 * for other processes and for threads that are not under control. */
#ifndef GS_INTERCEPT_H
#define GS_INTERCEPT_H

#include "runtime/sched/sched.h"

#include <poll.h>

/* Each use puts a slot in one section, which the constructor fills: looking a function up takes the
 * loader's lock, which a parked thread could hold later on. */
struct gs_real_function {
    void *address;
    const char *name, *version;
    const void *padding; /* the compiler aligns slots to their size */
};
void *gs_resolve(struct gs_real_function *function);
void gs_resolve_real_functions(void);

#define GS_REAL_VERSION(function, symbol_version)                                                      \
    ({                                                                                                 \
        static struct gs_real_function slot __attribute__((section("gs_real"), used, aligned(32))) = { \
            .name = #function, .version = (symbol_version)};                                           \
        (__typeof__(&(function)))(slot.address ? slot.address : gs_resolve(&slot));                    \
    })
#define GS_REAL(function) GS_REAL_VERSION(function, NULL)

#define GS_SHARED_RECHECK GS_MILLISECOND /* of a wait that another process may end without our seeing it */

static inline enum gs_reach gs_reaches_family(const struct gs_wait *wait) {
    (void)wait;
    return GS_REACH_FAMILY;
}

/* mutex.c */
int gs_mutex_acquire(struct gs_thread *self, pthread_mutex_t *mutex, uint64_t deadline);
int gs_mutex_release(struct gs_thread *self, pthread_mutex_t *mutex);
/* The point before a thread waits for a lock. */
void gs_lock_point(struct gs_thread *self, const void *lock, enum gs_wait_kind kind, const void *caller);

/* condition.c */
void gs_condition_init(void);

/* futex.c: the private futex operations, for wrappers that build on them. Work in any mode. */
void gs_futex_wait(_Atomic uint32_t *word, uint32_t value, enum gs_wait_kind kind);
void gs_futex_wake_all(_Atomic uint32_t *word);

/* poll.c: waits until the descriptor is ready, unless a call on it would not block anyway.
 * Returns false, with errno set, if the call should fail instead. */
bool gs_await_descriptor(struct gs_thread *self, int fd, short events);

/* signal.c */
void gs_signals_init(void);
/* Exit handlers need the turn, which a signal handler that calls exit() may lack. */
void gs_before_exit(void);
void gs_signal_own_process(int signal);
/* The kernel's own sigaction(). */
int gs_real_sigaction(int signal, const struct sigaction *action, struct sigaction *old);

/* exec.c */
void gs_exec_remember_environment(void);

/* children.c */
void gs_before_spawn(const void *caller);

/* loader.c */
void gs_loader_init(void);
bool gs_is_loader_lock(const void *address);

/* entropy.c */
long gs_getrandom(struct gs_thread *self, void *buffer, size_t size);

/* A signal that was handled before a blocking call began does not interrupt it. */
static inline void gs_interruptible_point(struct gs_thread *self, enum gs_event event, const void *object,
                                          const void *caller) {
    self->signalled = GS_NOT_SIGNALLED;
    gs_point(self, event, object, caller);
}

#endif

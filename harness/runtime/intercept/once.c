/* One-time initialisation: pthread_once(), and the guards of C++ static variables. */
#include "runtime/intercept/intercept.h"
#include "runtime/sched/holds.h"

#define ONCE_DONE 2

/* The values that libstdc++ uses, since a module may carry its own copy of these functions. */
#define GUARD_DONE 0x1
#define GUARD_PENDING 0x100
#define GUARD_WAITING 0x10000

static void leave_once(pthread_once_t *const *once) {
    struct gs_thread *self = gs_controlled();
    if (self) {
        gs_hold_drop(self, *once);
        gs_wake(*once, INT32_MAX);
    }
}

GS_EXPORT int pthread_once(pthread_once_t *once, void (*initialise)(void)) {
    struct gs_thread *self = *(volatile int *)once & ONCE_DONE ? NULL : gs_controlled();
    if (!self)
        return GS_REAL(pthread_once)(once, initialise);
    gs_lock_point(self, once, GS_WAIT_ONCE, GS_CALLER);
    /* glibc starts over after a fork, so an owner that is gone does not count. */
    for (const struct gs_hold *hold; (hold = gs_hold_find(once, NULL)) && hold->owner;)
        gs_block(self, &(struct gs_wait){.kind = GS_WAIT_ONCE, .object = once});
    gs_hold_add(self, once, GS_WAIT_ONCE);
    __attribute__((cleanup(leave_once))) pthread_once_t *entered = once; /* also on an exception */
    return GS_REAL(pthread_once)(entered, initialise);
}

/* The three guard functions do not call the real ones, because the program may have no C++ library in which
 * to look those up. */
GS_EXPORT int __cxa_guard_acquire(_Atomic uint32_t *guard) {
    struct gs_thread *self = gs_controlled();
    if (self)
        gs_lock_point(self, guard, GS_WAIT_GUARD, GS_CALLER);
    for (;;) {
        uint32_t state = 0;
        if (atomic_compare_exchange_strong(guard, &state, GUARD_PENDING))
            break;
        if (state & GUARD_DONE)
            return 0;
        if (atomic_compare_exchange_strong(guard, &state, state | GUARD_WAITING))
            gs_futex_wait(guard, state | GUARD_WAITING, GS_WAIT_GUARD);
    }
    if (self)
        gs_hold_add(self, guard, GS_WAIT_GUARD);
    return 1;
}

static void leave_guard(_Atomic uint32_t *guard, uint32_t state) {
    struct gs_thread *self = gs_controlled();
    if (self)
        gs_hold_drop(self, guard);
    if (atomic_exchange(guard, state) & GUARD_WAITING)
        gs_futex_wake_all(guard);
}

GS_EXPORT void __cxa_guard_release(_Atomic uint32_t *guard) {
    leave_guard(guard, GUARD_DONE);
}

GS_EXPORT void __cxa_guard_abort(_Atomic uint32_t *guard) {
    leave_guard(guard, 0);
}

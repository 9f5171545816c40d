/* What the scheduler and the wrappers tell the observe folder. Most runs have no observer, and then pay for
 * it with one test of a pointer. */
#ifndef GS_SCHED_OBSERVER_H
#define GS_SCHED_OBSERVER_H

#include "runtime/sched/thread.h"

struct gs_moment;

struct gs_observer {
    /* The calling thread stops running the program's code, or goes on with it. A pause may come twice. */
    void (*pause)(void);
    void (*resume)(struct gs_thread *self);
    /* Comes between those two at a point, before anything is decided there. */
    void (*pass_point)(const struct gs_moment *moment);
    /* A stopped thread that should run next, or NULL. */
    struct gs_thread *(*choose)(const struct gs_moment *moment);
    void (*mark)(enum gs_access_mark mark, const void *address, uint32_t detail);
    /* The thread is about to run a signal handler or to change its mask, and is not stopped before its next
     * point. */
    void (*drop_stop)(void);
    void (*before_fork)(void);
    void (*after_unload)(void);
    /* Returns true if the signal was the observer's own. */
    bool (*on_fault)(int signal, const siginfo_t *info, ucontext_t *context);
};
extern const struct gs_observer *gs_observer;

#define GS_TELL_OBSERVER(function, ...)               \
    do {                                              \
        if (__builtin_expect(gs_observer != NULL, 0)) \
            gs_observer->function(__VA_ARGS__);       \
    } while (0)

#endif

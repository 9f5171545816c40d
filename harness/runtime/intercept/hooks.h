/* What the wrappers need from the parts above them. */
#ifndef GS_INTERCEPT_HOOKS_H
#define GS_INTERCEPT_HOOKS_H

#include "runtime/sched/sched.h"

struct gs_intercept_hooks {
    void (*spawns)(void);      /* The calling thread is about to start a thread or a process. */
    void (*exits_badly)(void); /* It is about to exit with a status other than 0. */
    void (*shares_memory)(
        void); /* It has the turn, and its process shares memory with another from now on. */
    void (*log_maps)(void);

    void (*will_lock)(struct gs_thread *self, const void *lock, enum gs_wait_kind kind);
    void (*forgets_lock)(const void *lock); /* It has been destroyed, or has turned out to be a signal. */
    void (*uses_lock)(const void *object, const char *what); /* `what` names it for a report */

    /* Deals with the signal if the breakpoint on a spin has raised it, and returns whether it has. */
    bool (*is_own_trap)(int signal, const siginfo_t *info, ucontext_t *context);
    /* A fatal signal: with no handler of the program's, before that handler, and after it. */
    void (*crashes)(int signal, siginfo_t *info, void *context);
    void (*faults)(int signal, const siginfo_t *info, const ucontext_t *context);
    void (*survives_fault)(int signal, siginfo_t *info, void *context);

    int (*lock_gil_mutex)(const void *caller, const uintptr_t *wrapper_frame);
    int (*unlock_gil_mutex)(void);
    void (*makes_condition)(const void *caller);
    bool (*is_interpreter_code)(const void *address);
    bool (*interpreter_is_starting)(void);
};
extern const struct gs_intercept_hooks gs_intercept_hooks;

/* The primitives of which the GIL is made, which the wrappers must tell from all others. */
struct gs_gil {
    pthread_mutex_t *mutex, *switch_mutex; /* NULL until there is an interpreter */
    pthread_cond_t *condition, *switch_condition;
    struct gs_thread *holder;
    unsigned waiters; /* on its conditions, where threads come only past the gate */
};
extern struct gs_gil gs_gil;

static inline bool gs_gil_is_ours(void) {
    return gs_known() && gs_takes_turns();
}

static inline bool gs_is_gil_condition(const pthread_cond_t *condition) {
    return condition == gs_gil.condition || condition == gs_gil.switch_condition;
}

#endif

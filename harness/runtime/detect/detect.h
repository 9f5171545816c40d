/* The checks that must act inside the program, at the moment of the failure. All other analysis is the
 * supervisor's. */
#ifndef GS_DETECT_H
#define GS_DETECT_H

#include "runtime/cpython/python.h"

/* A detector fills in the moments that it wants to see, and leaves the others NULL. The tables of hooks in
 * sched, intercept and cpython say what each means. A new detector is a file here, and a line in this list.
 */
#define GS_DETECTORS(X, ...)   \
    X(deadlock, __VA_ARGS__)   \
    X(dying, __VA_ARGS__)      \
    X(freed_lock, __VA_ARGS__) \
    X(lock_order, __VA_ARGS__) \
    X(no_gil, __VA_ARGS__)

struct gs_detector {
    void (*blocks)(struct gs_thread *self);
    void (*time_jumps)(void);
    void (*will_lock)(struct gs_thread *self, const void *lock, enum gs_wait_kind kind);
    void (*forgets_lock)(const void *lock);
    void (*uses_lock)(const void *object, const char *what);
    /* Our own record says that the thread lacks the GIL, though the interpreter may know better. */
    void (*allocates_without_gil)(struct gs_thread *self, const char *operation, const void *block);
    void (*frees)(const void *block); /* Python frees it; the object is at its start or just after. */
    void (*collection_starts)(struct gs_thread *self, int generation);
    void (*collection_stops)(void);
};
#define X(name, ...) extern const struct gs_detector gs_detector_##name;
GS_DETECTORS(X, )
#undef X

/* capture.c */
/* Logs a failure of the calling thread. Never NULL; the caller fills in what else it knows. */
struct gs_failure_record *gs_failure_begin(enum gs_failure_kind kind);
/* Logs every thread's registers and stack, and the memory map. `context` is a signal's, or NULL. */
void gs_capture(const ucontext_t *context);
/* Logs where the libraries of this process are, by which the frames of its stacks are named. */
void gs_log_maps(void);
/* Captures, and ends the run. */
_Noreturn void gs_fail(const ucontext_t *context);
/* Logs where the calling thread is in a run that is about to be stopped as hung. */
void gs_sample(const struct gs_thread *self);
/* Lets the threads that a capture has stopped go on. */
void gs_end_capture(void);
/* In the nudge handler: does what the supervisor or a capture wants of this thread. Returns whether the
 * thread was captured. */
bool gs_answer_request(struct gs_thread *self, const ucontext_t *context);

/* inspection.c */
_Noreturn void gs_inspect(const ucontext_t *context, const void *memory);

/* unwinding.c */
/* Captures, and lets the program go on for a while with nothing forced, so that it can clean up. */
void gs_fail_and_unwind(void);
bool gs_is_unwinding(void);
/* Interrupts or ends a program that has used up its steps for cleaning up. */
void gs_check_unwinding(void);
/* Interrupts the program at the first call, and ends it at the second. */
void gs_hurry_unwinding(void);

/* crash.c */
void gs_on_crash(int signal, siginfo_t *info, void *context);
/* Call this before the program's own handler runs. That handler may only print and raise the signal again,
 * which would lose the context of the fault. */
void gs_remember_fault(int signal, const siginfo_t *info, const ucontext_t *context);

/* Call this after the program's handler has returned. abort() would now end the process without passing our
 * handler. */
void gs_fault_handler_returned(int signal, siginfo_t *info, void *context);
/* Call this when the process exits with a failing status. If the exit comes from the program's handler of a
 * fault, the fault is reported as the failure. */
void gs_check_exit_from_fault(void);

/* deadlock.c */
struct gs_blocker {
    enum gs_wait_kind kind;
    const void *object;
    struct gs_thread *owner; /* NULL if it is unknown or gone */
    uint32_t owner_id;

    bool timed;
    bool is_shared; /* The owner may be in another process, so only its id is known. */
};
/* What keeps `thread` from running. */
struct gs_blocker gs_blocker_of(const struct gs_thread *thread);
/* Returns only if the program is unwinding, and has now been interrupted. */
void gs_report_deadlock(void);

/* endless.c */
void gs_look_for_endless_loop(struct gs_thread *self);
/* Whether the thread has been proved to be in such a loop. */
bool gs_is_spinning(const struct gs_thread *thread);

/* state.c: a hash of all memory that the program could change, and of where the calling thread is. It is 0 if
 * something outside the process could change that memory. `is_native` says whether the thread is in native
 * code other than the interpreter's. */
uint64_t gs_hash_state(const struct gs_thread *self, bool *is_native);

/* dying.c: tracked objects with reference count 0. Hold the GIL. */
/* Looks for such an object, within a budget. Returns its generation, or GS_NO_COLLECTION if none was
 * found. */
int gs_look_for_dying(struct gs_thread *self, bool releasing_gil);

/* no_gil.c */
bool gs_lacks_gil(struct gs_thread *self);

#endif

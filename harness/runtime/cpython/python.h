/* What the rest of the runtime may know of CPython. Each function is harmless where there is none. */
#ifndef GS_CPYTHON_PYTHON_H
#define GS_CPYTHON_PYTHON_H

#include "runtime/intercept/hooks.h"

/* What we know of a thread's dealings with the interpreter. */
struct __attribute__((may_alias)) gs_python_thread {
    void *state; /* its PyThreadState, as of its last point with the GIL */
    bool holds_gil, taking_gil, in_tick, repeated_tick, skips_tick, collecting;
    bool at_bytecode; /* it is passing a GS_EV_BYTECODE point, whose site is set already */
};
_Static_assert(sizeof(struct gs_python_thread) <= sizeof gs_self->interpreter_data,
               "it must fit in a thread");

static inline struct gs_python_thread *gs_python_of(const struct gs_thread *thread) {
    return (struct gs_python_thread *)thread->interpreter_data;
}

/* What this folder needs from the parts above it. detect/detect.h and snapshot/snapshot.h describe each. */
struct gs_python_hooks {
    struct gs_failure_record *(*failure_begin)(enum gs_failure_kind kind);
    void (*fail)(const ucontext_t *context); /* does not return */
    void (*fail_and_unwind)(void);
    void (*allocates_without_gil)(struct gs_thread *self, const char *operation, const void *block);
    void (*frees)(const void *block);
    void (*collection_starts)(struct gs_thread *self, int generation);
    void (*collection_stops)(void);
    int (*look_for_dying)(struct gs_thread *self, bool releasing_gil);
    void (*snapshot)(void);
    const char *(*why_not_forkable)(void);
};
extern const struct gs_python_hooks gs_python_hooks;

/* api.c */
/* Looks for a supported CPython in the global scope, and then in the library that holds `address`. */
bool gs_python_find(const void *address);
bool gs_python_found(void);
/* Whether there is an interpreter that has not come up yet. */
bool gs_python_is_starting(void);
/* Whether `address` is in the interpreter's own code. */
bool gs_python_contains(const void *address);
bool gs_python_says_no_gil(void);
/* The same for a free-threaded build, where a thread needs its state attached instead. */
bool gs_python_says_detached(void);
/* The type of the object in an allocator's block, or NULL. */
const char *gs_type_name_in(const void *block);
/* The type of the live object among whose fixed fields `address` lies, or NULL. */
const char *gs_type_name_around(const void *address, size_t *offset);

/* attach.c */
/* Arranges to attach once the interpreter is up. */
void gs_python_prepare(void);
/* Every CPython makes a condition variable for its GIL, which is how we meet one that came by dlopen(). */
void gs_python_on_new_condition(const void *caller);
void gs_python_collect_garbage(struct gs_thread *self);
void gs_python_begin_run(void);
void gs_python_update_phase(void);

/* frames.c: safe on any thread, even if the interpreter has freed its frames. */
void gs_python_frames(const struct gs_thread *thread, char *text, size_t size);
/* If the word is the type of a code object whose instructions count their own executions: the number of bytes
 * from there to the end of the object. Else 0. */
size_t gs_python_code_at(const uint64_t *word);
/* " (file:line)" of the running thread, or nothing. */
void gs_python_where(const struct gs_thread *self, char *text, size_t size);

/* globals.c: writes the name of the global that is the wanted object, or is a small object that points to it;
 * or "". Returns the thread that this object records, as a lock does its owner; or NULL. */
const struct gs_thread *gs_python_find_global(const void *wanted, char *name, size_t size);

/* locks.c: the thread whose end is awaited on this semaphore, from Python 3.13 on; or NULL. It only reads. */
const struct gs_thread *gs_python_joined_thread(const void *semaphore);

/* gil.c: these stand in for the lock and unlock of the GIL's own mutex. */
int gs_gil_mutex_lock(const void *caller, const uintptr_t *wrapper_frame);
int gs_gil_mutex_unlock(void);
/* The GIL's own state, which changes whenever the GIL changes hands. */
const void *gs_gil_extent(size_t *size);

/* shared_stores.c: makes points of the stores to shared memory, by the types that have been imported so far.
 */
void gs_python_watch_shared_stores(void);

/* heap.c */
/* If the fault is on the poison of a freed object, makes the failure say so. */
void gs_heap_explain_fault(struct gs_failure_record *failure);
/* Fails the run if a freed object has been written to. */
void gs_heap_verify(void);

#endif

/* What the rest of the runtime may know of CPython. Each function is harmless where there is none. */
#ifndef GS_CPYTHON_PYTHON_H
#define GS_CPYTHON_PYTHON_H

#include "runtime/detect/detect.h"

/* api.c */
/* Looks for a supported CPython in the global scope, and then in the library that holds `address`. */
bool gs_python_find(const void *address);
bool gs_python_found(void);
/* Whether there is an interpreter that has not come up yet. */
bool gs_python_is_starting(void);
/* Whether `address` is in the interpreter's own code. */
bool gs_python_contains(const void *address);
bool gs_python_says_no_gil(void);
/* The type of the object in an allocator's block, or NULL. */
const char *gs_type_name_in(const void *block);

/* attach.c */
/* Arranges to attach once the interpreter is up. */
void gs_python_prepare(void);
void gs_python_collect_garbage(struct gs_thread *self);
void gs_python_begin_run(void);
void gs_python_update_phase(void);

/* frames.c: safe on any thread, even if the interpreter has freed its frames. */
void gs_python_frames(const struct gs_thread *thread, char *text, size_t size);
/* " (file:line)" of the running thread, or nothing. */
void gs_python_where(const struct gs_thread *self, char *text, size_t size);

/* gil.c */
struct gs_gil {
    pthread_mutex_t *mutex, *switch_mutex; /* NULL until we have attached */
    pthread_cond_t *condition, *switch_condition;
    struct gs_thread *holder;
    unsigned waiters; /* on its conditions, where threads come only past the gate */
};
extern struct gs_gil gs_gil;
int gs_gil_mutex_lock(const void *caller, const uintptr_t *wrapper_frame);
int gs_gil_mutex_unlock(void);

static inline bool gs_gil_is_ours(void) {
    return gs_known() && !gs.settings.chaos;
}

static inline bool gs_is_gil_condition(const pthread_cond_t *condition) {
    return condition == gs_gil.condition || condition == gs_gil.switch_condition;
}

/* heap.c */
/* If the fault is on the poison of a freed object, makes the failure say so. */
void gs_heap_explain_fault(struct gs_failure_record *failure);
/* Fails the run if a freed object has been written to. */
void gs_heap_verify(void);

#endif

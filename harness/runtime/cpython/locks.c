/* In newer interpreters an uncontended Lock or RLock calls nothing in libc, so its methods are our points,
 * and tell us its owner. A join takes no lock there, so its owner is read from the interpreter's memory. */
#include "runtime/cpython/api.h"
#include "runtime/intercept/intercept.h"
#include "runtime/sched/holds.h"

#include <stdio.h>
#include <string.h>

typedef PyObject *allocator(PyObject *type, ssize_t items);
static allocator *allocate_lock;

static PyObject *acquire(gs_builtin *original, PyObject *lock, PyObject *a, void *b, void *c) {
    struct gs_thread *self = gs_controlled();
    if (!self)
        return original(lock, a, b, c);
    gs_lock_point(self, lock, GS_WAIT_PYTHON_LOCK, NULL);
    const void *outer = self->lock_wanted;
    self->lock_wanted = lock;
    PyObject *result = original(lock, a, b, c);
    self->lock_wanted = outer;
    if (result && (result == py.none || py.PyObject_IsTrue(result)) && gs_controlled())
        gs_hold_add(self, lock, GS_WAIT_PYTHON_LOCK);
    return result;
}

static PyObject *release(gs_builtin *original, PyObject *lock, PyObject *a, void *b, void *c) {
    struct gs_thread *self = gs_controlled();
    if (self && !gs_hold_drop(self, lock))
        gs_intercept_hooks.forgets_lock(lock);
    PyObject *result = original(lock, a, b, c);
    if (self && gs_controlled())
        gs_point(self, GS_EV_UNLOCK, lock, NULL);
    return result;
}

static PyObject *release_all(gs_builtin *original, PyObject *lock, PyObject *a, void *b, void *c) {
    while (gs_controlled() && gs_hold_drop(gs_self, lock))
        continue;
    return original(lock, a, b, c);
}

#define METHODS(X)                                         \
    X(lock_acquire, "LockType", "acquire", acquire)        \
    X(lock_enter, "LockType", "__enter__", acquire)        \
    X(lock_release, "LockType", "release", release)        \
    X(lock_exit, "LockType", "__exit__", release)          \
    X(rlock_acquire, "RLock", "acquire", acquire)          \
    X(rlock_enter, "RLock", "__enter__", acquire)          \
    X(rlock_restore, "RLock", "_acquire_restore", acquire) \
    X(rlock_release, "RLock", "release", release)          \
    X(rlock_exit, "RLock", "__exit__", release)            \
    X(rlock_save, "RLock", "_release_save", release_all)

#define X(name, type, method, action)                                      \
    static gs_builtin *original_##name;                                    \
    static PyObject *name(PyObject *lock, PyObject *a, void *b, void *c) { \
        return action(original_##name, lock, a, b, c);                     \
    }
METHODS(X)
#undef X

/* A lock may be freed while it is held. A new lock at its address must not inherit its hold or its order. */
static PyObject *on_allocate_lock(PyObject *type, ssize_t items) {
    PyObject *lock = allocate_lock(type, items);
    struct gs_thread *self = gs_controlled();
    if (self && lock) {
        gs_hold_drop(self, lock);
        gs_intercept_hooks.forgets_lock(lock);
        if (gs.settings.trace)
            gs_trace(self, GS_MARK_LOCK_MADE, lock, 0);
    }
    return lock;
}

/* Whether taking a lock of this type passes none of our wrappers. That changed within 3.13, when locks ceased
 * to be semaphores, so we take one and see whether a hold was recorded. */
static bool is_silent(const char *type) {
    char source[96];
    snprintf(source, sizeof source, "import _thread\nlock = _thread.%s()\nlock.acquire()", type);
    const struct gs_hold *newest = LIST_FIRST(&gs_self->holds);
    PyObject *names = gs_execute(source);
    bool silent = LIST_FIRST(&gs_self->holds) == newest;
    py.Py_DecRef(names);
    return silent;
}

static void wrap(PyObject *threads, const char *wanted) {
#define X(name, type, method, action) \
    if (strcmp(type, wanted) == 0)    \
        original_##name = gs_replace_builtin(gs_peek(gs_peek(threads, type), method), name);
    METHODS(X)
#undef X
    allocate_lock = GS_FIELD(gs_peek(threads, wanted), type_alloc, allocator *);
    GS_FIELD(gs_peek(threads, wanted), type_alloc, allocator *) = on_allocate_lock;
}

struct join {
    const uintptr_t *semaphore;
    uintptr_t handle;
};

/* CPython parks a thread on a semaphore, just before which it keeps the address that the thread waits for. In
 * a join that is a flag in a record of the other thread. Shortly before the flag, the record has that
 * thread's pthread_t twice, as its id and as its handle. */
static void read_join(void *data) {
    enum { ID = -3, HANDLE = -2 }; /* words from the flag */
    struct join *join = data;
    const uintptr_t *flag = (const void *)(join->semaphore[-1] & -sizeof *flag);
    if (flag[ID] == flag[HANDLE])
        join->handle = flag[HANDLE];
}

const struct gs_thread *gs_python_joined_thread(const void *semaphore) {
    struct join join = {.semaphore = semaphore};
    if (py.version < GS_PYTHON(13) || !gs_try(read_join, &join) || !join.handle)
        return NULL;
    return gs_thread_by_handle(join.handle);
}

void gs_locks_attach(void) {
    if (py.version < GS_PYTHON(13) || !gs_takes_turns() || allocate_lock)
        return;
    PyObject *threads = py.PyImport_ImportModule("_thread");
    if (is_silent("LockType"))
        wrap(threads, "LockType");
    if (is_silent("RLock"))
        wrap(threads, "RLock");
    py.Py_DecRef(threads);
}

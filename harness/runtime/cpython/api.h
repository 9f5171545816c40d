/* CPython, found by symbol. Its objects are opaque here, and a private field is reached by its offset. */
#ifndef GS_CPYTHON_API_H
#define GS_CPYTHON_API_H

#include "runtime/cpython/layout.h"
#include "runtime/cpython/python.h"

#include <sys/types.h>

typedef struct gs_opaque_object PyObject;
/* Enough registers for every calling convention of a built-in function. */
typedef PyObject *gs_builtin(PyObject *self, PyObject *a, void *b, void *c);

typedef struct {
    const char *name;
    gs_builtin *function;
    int flags;
    const char *doc;
} PyMethodDef;
#define METH_VARARGS 0x1
#define METH_KEYWORDS 0x2
#define METH_FASTCALL 0x80
#define PY_FILE_INPUT 257

typedef struct {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *block, size_t size);
    void (*free)(void *context, void *block);
} PyMemAllocatorEx;
enum { PYMEM_DOMAIN_MEM = 1, PYMEM_DOMAIN_OBJ = 2 };

#define GS_PYTHON_FUNCTIONS(X)                                                               \
    X(int, Py_IsInitialized, (void))                                                         \
    X(int, Py_AddPendingCall, (int (*)(void *), void *))                                     \
    X(int, Py_AtExit, (void (*)(void)))                                                      \
    X(void, Py_IncRef, (PyObject *))                                                         \
    X(void, Py_DecRef, (PyObject *))                                                         \
    X(void *, PyInterpreterState_Main, (void))                                               \
    X(void *, PyGILState_GetThisThreadState, (void))                                         \
    X(int, PyGILState_Check, (void))                                                         \
    X(void, PyMem_GetAllocator, (int, PyMemAllocatorEx *))                                   \
    X(void, PyMem_SetAllocator, (int, PyMemAllocatorEx *))                                   \
    X(ssize_t, PyGC_Collect, (void))                                                         \
    X(int, PyCode_Addr2Line, (PyObject *, int))                                              \
    X(PyObject *, PyImport_ImportModule, (const char *))                                     \
    X(PyObject *, PyImport_AddModule, (const char *))                                        \
    X(PyObject *, PyCFunction_NewEx, (PyMethodDef *, PyObject *, PyObject *))                \
    X(PyObject *, PyRun_StringFlags, (const char *, int, PyObject *, PyObject *, void *))    \
    X(PyObject *, PyDict_New, (void))                                                        \
    X(int, PyDict_SetItemString, (PyObject *, const char *, PyObject *))                     \
    X(PyObject *, PyDict_GetItemString, (PyObject *, const char *))                          \
    X(ssize_t, PyDict_Size, (PyObject *))                                                    \
    X(int, PyDict_Next, (PyObject *, ssize_t *, PyObject **, PyObject **))                   \
    X(PyObject *, PyList_New, (ssize_t))                                                     \
    X(ssize_t, PyList_Size, (PyObject *))                                                    \
    X(PyObject *, PyList_GetItem, (PyObject *, ssize_t))                                     \
    X(PyObject *, PySet_New, (PyObject *))                                                   \
    X(PyObject *, PyModule_GetDict, (PyObject *))                                            \
    X(const char *, PyModule_GetName, (PyObject *))                                          \
    X(void *, PyCapsule_GetPointer, (PyObject *, const char *))                              \
    X(PyObject *, PyObject_CallMethod, (PyObject *, const char *, const char *, ...))        \
    X(PyObject *, PyLong_FromLong, (long))                                                   \
    X(void, PyErr_WriteUnraisable, (PyObject *))                                             \
    X(ssize_t, PyTuple_Size, (PyObject *))                                                   \
    X(PyObject *, PyTuple_GetItem, (PyObject *, ssize_t))                                    \
    X(PyObject *, PyObject_GetAttrString, (PyObject *, const char *))                        \
    X(int, PyObject_SetAttrString, (PyObject *, const char *, PyObject *))                   \
    X(PyObject *, PyObject_CallObject, (PyObject *, PyObject *))                             \
    X(PyObject *, PyObject_Str, (PyObject *))                                                \
    X(int, PyObject_IsTrue, (PyObject *))                                                    \
    X(PyObject *, PySys_GetObject, (const char *))                                           \
    X(const char *, PyUnicode_AsUTF8AndSize, (PyObject *, ssize_t *))                        \
    X(PyObject *, PyObject_ASCII, (PyObject *))                                              \
    X(const char *, PyUnicode_AsUTF8, (PyObject *))                                          \
    X(long, PyLong_AsLongAndOverflow, (PyObject *, int *))                                   \
    X(int, PyBytes_AsStringAndSize, (PyObject *, char **, ssize_t *))                        \
    X(PyObject *, PyObject_RichCompare, (PyObject *, PyObject *, int))                       \
    X(long, PyLong_AsLong, (PyObject *))                                                     \
    X(PyObject *, PyBytes_FromStringAndSize, (const char *, ssize_t))                        \
    X(PyObject *, PyBool_FromLong, (long))                                                   \
    X(int, PyErr_GivenExceptionMatches, (PyObject *, PyObject *))                            \
    X(PyObject *, PyObject_CallFunction, (PyObject *, const char *, ...))                    \
    X(PyObject *, PyObject_Call, (PyObject *, PyObject *, PyObject *))                       \
    X(PyObject *, Py_BuildValue, (const char *, ...))                                        \
    X(int, PyArg_ParseTuple, (PyObject *, const char *, ...))                                \
    X(PyObject *, PyEval_GetFrame, (void))                                                   \
    X(void, PyEval_SetTrace, (int (*)(PyObject *, PyObject *, int, PyObject *), PyObject *)) \
    X(void *, PyEval_SaveThread, (void))                                                     \
    X(void, PyEval_RestoreThread, (void *))                                                  \
    X(int, PyObject_GetBuffer, (PyObject *, void *, int))                                    \
    X(void, PyBuffer_Release, (void *))                                                      \
    X(void, PyErr_Clear, (void))                                                             \
    X(void, PyErr_Print, (void))

/* The code of the library that holds an address, from its first executable segment to its last: an
 * interpreter that BOLT has optimised has several. It is empty if no library holds the address. */
struct gs_code {
    const char *library; /* its path, which is empty for the program itself */
    uintptr_t start, end;
};
struct gs_code gs_code_at(uintptr_t address);

struct gs_python {
#define X(result, name, parameters) result(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    GS_PYTHON_FUNCTIONS(X)
#undef X
    int (*is_finalizing)(void);
    int (*frame_offset)(void *frame); /* from 3.12 */
    PyObject *none, *type_type, *code_type, *function_type, *method_type, *bound_method_type, **system_exit;
    char *runtime;
    uint32_t version;
    bool free_threaded;
    struct gs_code text;

    const struct gs_layout *layout; /* these once we have attached */
    char *interpreter;
    void *subtype_dealloc;
    bool attached;
};
extern struct gs_python py;

#define GS_PYTHON(minor) (0x03000000u | (minor) << 16)
#define GS_FIELD(base, offset, type) (*(type *)((char *)(base) + py.layout->offset)) /* NOLINT */

static inline PyObject *gs_type_of(const void *object) {
    return GS_FIELD(object, object_type, PyObject *);
}

static inline const char *gs_type_name(const void *object) {
    return GS_FIELD(gs_type_of(object), type_name, const char *);
}

/* What holds the collector's state and the request to drop the GIL. */
static inline char *gs_state_owner(void) {
    return py.version >= GS_PYTHON(9) ? py.interpreter : py.runtime;
}

static inline PyObject *gs_none(void) {
    py.Py_IncRef(py.none);
    return py.none;
}

/* api.c */
/* A new reference, or NULL with the error cleared. `object` may be NULL. */
PyObject *gs_attribute(PyObject *object, const char *name);
/* The same for an attribute that its owner keeps alive: no reference is added. */
PyObject *gs_peek(PyObject *object, const char *name);
/* The module of that name in sys.modules, or NULL. No reference is added. */
PyObject *gs_loaded_module(const char *name);
/* Runs Python source in a fresh namespace, and returns that, or NULL after printing the error. */
PyObject *gs_execute(const char *source);
/* The type of the object of which `words` are the second, fourth and sixth words, or NULL. */
const char *gs_type_name_among(const uintptr_t words[3]);

/* self_test.c: sets py.layout to a row that this interpreter agrees with, or refuses the interpreter. */
void gs_choose_layout(void);

/* frames.c */
void *gs_top_frame(const void *thread_state);
void gs_python_locate(struct gs_thread *self);
/* A hash of the lines from which the thread's innermost Python function was called; 0 if there are none. */
uint32_t gs_python_hash_callers(const struct gs_thread *self);
void gs_python_innermost_frames(const struct gs_thread *self, char *text, size_t size, unsigned count);
/* The code object at the bottom of the calling thread's stack, or NULL. */
PyObject *gs_outermost_code(void);
/* Gives the main thread back the part of the recursion limit that our runner uses, if that started it. */
void gs_refund_runner_depth(void);
/* Appends a str object as UTF-8, with control characters as spaces. Returns the new length. */
size_t gs_append_str(char *text, size_t length, size_t size, const PyObject *str);
size_t gs_append_frame(char *text, size_t length, size_t size, PyObject *code, int line);

/* places.c */
struct gs_moment;
enum gs_place_class gs_python_classify(const struct gs_moment *moment);
enum gs_origin gs_python_origin_of(const struct gs_thread *self);

/* gil.c */
char *gs_gil_state(void);
void gs_gil_attach(struct gs_thread *self);
void gs_gil_begin_run(void);
/* From now on CPython's own protocol decides who has the GIL. */
void gs_gil_stand_back(void);
void gs_gil_on_allocation(void);
/* Python code that the runtime runs for itself must have no ticks. */
void gs_gil_allow_ticks(bool allowed);
/* The interpreter's next check is no point. Call it last in a function that the real program does not have.
 */
void gs_gil_skip_tick(void);

/* switch_interval.c */
bool gs_switch_interval_is_long(void);
/* Call it at each release of the GIL. Returns whether the thread is entitled to take it straight back. */
bool gs_switch_interval_protects(const struct gs_thread *self);

/* monitoring.c */
void gs_monitoring_attach(void);

/* shadow.c */
void gs_shadow_begin_run(void);
/* A new reference to the arguments with which _thread should start a thread, in the place of the program's.
 */
PyObject *gs_shadow_new_thread(PyObject *arguments);

/* uses.c */
/* Loads the Python code that works out uses, and returns its function for each event, or NULL. */
PyObject *gs_uses_load(void);
/* Logs the overrides that have taken effect since the last call. Returns whether there were any. */
bool gs_uses_log_overrides(void);
void gs_uses_log_locks(const struct gs_thread *self);
/* In a survey, the calling thread has passed a place at which an ordinary run has a point with that spot. */
void gs_uses_pass_spot(uint32_t spot);

/* gc.c */
void gs_gc_attach(void);
int *gs_gc_threshold(int generation);
int *gs_gc_count(int generation);
/* Takes back a forced collection that has not started, so that the program sees a possible count. */
void gs_gc_withdraw(void);
bool gs_gc_is_on(void);
/* Whether a collection starts inside the allocation that makes it due, and not at the next tick. */
bool gs_gc_starts_in_allocations(void);
void *gs_gc_list(int generation);
void gs_gc_on_allocation(struct gs_thread *self, size_t size);
PyObject *gs_gc_callback(PyObject *module, PyObject *arguments, void *unused, void *unused_too);

static inline void *gs_gc_next(const void *head) {
    return (void *)(*(const uintptr_t *)head & ~(uintptr_t)3);
}

/* gc_count.c */
void gs_gc_count_attach(void);
/* Call it at each allocation. While it is true, no other past could start a collection here. */
bool gs_gc_count_is_known(const struct gs_thread *self, bool may_be_container);
void gs_gc_forget_count(void);
bool gs_gc_threshold_was_set(void);

/* containers.c */
void gs_containers_attach(void);
/* Whether the object that the calling thread is allocating may be one that the collector counts. */
bool gs_may_be_container(size_t size);

/* allocator.c */
void gs_allocator_attach(void);
/* attach.c: called on each allocation while it is set. */
extern void (*gs_allocation_watcher)(void);

/* heap.c: small objects, at addresses that depend only on the order of allocations. */
#define GS_HEAP_LARGEST 512
void gs_heap_init(void);
void gs_heap_begin_run(void);
bool gs_heap_owns(const void *block);
void *gs_heap_allocate(size_t size);
size_t gs_heap_size_of(const void *block);
void gs_heap_free(void *block);
long gs_heap_live_blocks(void);

/* ft_destroyed.c */
/* Starts the checks of objects on a free-threaded build. Returns false if they cannot be made. */
bool gs_ft_attach(void);
/* Whether the block that this thread is about to free is a string's. That free must not be a point: CPython's
 * cache of type attributes often has the last reference to a name, and drops it when another name takes its
 * slot. Which names share a slot depends on their addresses. */
bool gs_ft_take_dying_string(const void *block);

/* ft_freed.c: the allocator's hooks call these, once the checks have started. */
void gs_ft_allocated(const void *block, size_t size);
void gs_ft_resizing(const void *block);
/* Returns the block that should really be freed now: this one, an earlier one, or NULL. */
void *gs_ft_hold_back(void *block);
long gs_ft_held_blocks(void);
/* gs_heap_verify() and gs_heap_explain_fault() call these. */
void gs_ft_verify(void);
void gs_ft_explain_fault(struct gs_failure_record *failure);

/* hooks.c */
/* Puts `replacement` in the place of a built-in function or method, and returns the original. */
gs_builtin *gs_replace_builtin(PyObject *builtin, gs_builtin *replacement);
void gs_hooks_attach(void);
/* Logs an exception as a failure of the calling thread. */
struct gs_failure_record *gs_log_exception(PyObject *value, PyObject *traceback);

/* locks.c */
void gs_locks_attach(void);

/* globals.c */
void gs_globals_attach(void);
/* sys.modules, which may be asked for without the GIL. */
PyObject *gs_all_modules(void);

/* extensions.c */
void gs_extensions_attach(void);

/* seeds.c */
/* An extension module has been initialised during set-up. */
void gs_seeds_meet_module(PyObject *module);
void gs_seeds_begin_run(void);

/* late_imports.c */
/* The snapshot is one that --preload can move an import in front of. */
void gs_late_imports_watch(void);
/* What has been imported so far is not repeated in each run. */
void gs_late_imports_start_here(void);
/* Call it with the GIL, at the end of the program's main code. */
void gs_late_imports_report(void);

/* harness.c: functions of the module _gilstress. */
gs_builtin gs_harness_data, gs_harness_branch, gs_harness_compare, gs_harness_match;

/* module.c */
void gs_module_attach(void);
/* Python is about to start a thread. */
void gs_module_before_thread(void);

#endif

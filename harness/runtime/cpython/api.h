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

#define GS_PYTHON_FUNCTIONS(X)                                                            \
    X(int, Py_IsInitialized, (void))                                                      \
    X(int, Py_AddPendingCall, (int (*)(void *), void *))                                  \
    X(int, Py_AtExit, (void (*)(void)))                                                   \
    X(void, Py_IncRef, (PyObject *))                                                      \
    X(void, Py_DecRef, (PyObject *))                                                      \
    X(void *, PyInterpreterState_Main, (void))                                            \
    X(void *, PyGILState_GetThisThreadState, (void))                                      \
    X(int, PyGILState_Check, (void))                                                      \
    X(void, PyMem_GetAllocator, (int, PyMemAllocatorEx *))                                \
    X(void, PyMem_SetAllocator, (int, PyMemAllocatorEx *))                                \
    X(ssize_t, PyGC_Collect, (void))                                                      \
    X(int, PyCode_Addr2Line, (PyObject *, int))                                           \
    X(PyObject *, PyImport_ImportModule, (const char *))                                  \
    X(PyObject *, PyImport_AddModule, (const char *))                                     \
    X(PyObject *, PyCFunction_NewEx, (PyMethodDef *, PyObject *, PyObject *))             \
    X(PyObject *, PyRun_StringFlags, (const char *, int, PyObject *, PyObject *, void *)) \
    X(PyObject *, PyDict_New, (void))                                                     \
    X(int, PyDict_SetItemString, (PyObject *, const char *, PyObject *))                  \
    X(PyObject *, PyDict_GetItemString, (PyObject *, const char *))                       \
    X(PyObject *, PyTuple_GetItem, (PyObject *, ssize_t))                                 \
    X(PyObject *, PyObject_GetAttrString, (PyObject *, const char *))                     \
    X(int, PyObject_SetAttrString, (PyObject *, const char *, PyObject *))                \
    X(PyObject *, PyObject_CallObject, (PyObject *, PyObject *))                          \
    X(PyObject *, PyObject_Str, (PyObject *))                                             \
    X(int, PyObject_IsTrue, (PyObject *))                                                 \
    X(PyObject *, PySys_GetObject, (const char *))                                        \
    X(const char *, PyUnicode_AsUTF8AndSize, (PyObject *, ssize_t *))                     \
    X(PyObject *, PyObject_ASCII, (PyObject *))                                           \
    X(const char *, PyUnicode_AsUTF8, (PyObject *))                                       \
    X(long, PyLong_AsLong, (PyObject *))                                                  \
    X(PyObject *, PyBytes_FromStringAndSize, (const char *, ssize_t))                     \
    X(PyObject *, PyBool_FromLong, (long))                                                \
    X(int, PyErr_GivenExceptionMatches, (PyObject *, PyObject *))                         \
    X(void, PyErr_Clear, (void))                                                          \
    X(void, PyErr_Print, (void))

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
    uintptr_t text_start, text_end;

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
/* Runs Python source in a fresh namespace, and returns that, or NULL after printing the error. */
PyObject *gs_execute(const char *source);
/* The type of the object of which `words` are the second, fourth and sixth words, or NULL. */
const char *gs_type_name_among(const uintptr_t words[3]);

/* self_test.c: sets py.layout to a row that this interpreter agrees with, or refuses the interpreter. */
void gs_choose_layout(void);

/* frames.c */
void *gs_top_frame(const void *thread_state);
void gs_python_locate(struct gs_thread *self);
void gs_python_innermost_frames(const struct gs_thread *self, char *text, size_t size, unsigned count);
/* The code object at the bottom of the calling thread's stack, or NULL. */
PyObject *gs_outermost_code(void);
/* Appends a str object as UTF-8, with control characters as spaces. Returns the new length. */
size_t gs_append_str(char *text, size_t length, size_t size, const PyObject *str);
size_t gs_append_frame(char *text, size_t length, size_t size, PyObject *code, int line);

/* places.c */
struct gs_moment;
enum gs_place_class gs_python_classify(const struct gs_moment *moment);

/* gil.c */
char *gs_gil_state(void);
void gs_gil_attach(struct gs_thread *self);
void gs_gil_begin_run(void);
/* From now on CPython's own protocol decides who has the GIL. */
void gs_gil_stand_back(void);
void gs_gil_on_allocation(void);

/* gc.c */
void gs_gc_attach(void);
int *gs_gc_threshold(int generation);
bool gs_gc_is_on(void);
/* Whether a collection starts inside the allocation that makes it due, and not at the next tick. */
bool gs_gc_starts_in_allocations(void);
void *gs_gc_list(int generation);
void gs_gc_on_allocation(struct gs_thread *self, size_t size);
PyObject *gs_gc_callback(PyObject *module, PyObject *arguments, void *unused, void *unused_too);

static inline void *gs_gc_next(const void *head) {
    return (void *)(*(const uintptr_t *)head & ~(uintptr_t)3);
}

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

/* hooks.c */
/* Puts `replacement` in the place of a built-in function or method, and returns the original. */
gs_builtin *gs_replace_builtin(PyObject *builtin, gs_builtin *replacement);
void gs_hooks_attach(void);
/* Logs an exception as a failure of the calling thread. */
struct gs_failure_record *gs_log_exception(PyObject *value, PyObject *traceback);

/* locks.c */
void gs_locks_attach(void);

/* module.c */
void gs_module_attach(void);
/* Python is about to start a thread. */
void gs_module_before_thread(void);

#endif

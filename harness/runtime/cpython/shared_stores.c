/* Makes a point of each store that Python code can make to memory which processes share.
 *
 * In `buffer[0] += 1` the interpreter has no tick between the read and the write, so no thread can come in
 * between. Another process can. The types through which such memory is reached therefore get a wrapper around
 * their function that stores. The thread keeps the GIL at that point, as it does when the kernel preempts it.
 *
 * The wrappers are put in place with the turn but perhaps without the GIL, so that counts no reference. */
#include "runtime/cpython/api.h"
#include "runtime/intercept/file_log.h"

#include <string.h>

/* Distances in bytes from a type's name, which are the same in every CPython. */
#define TO_MAPPING_METHODS 88
#define TO_PROPERTIES 224
#define TO_SUBCLASSES 336
#define STORE_METHOD 2    /* among the mapping methods */
#define VIEW_WORDS 10     /* of a Py_buffer, whose first is the address */
#define WITH_STRIDES 0x18 /* PyBUF_STRIDES */

typedef int store_function(PyObject *object, void *first, void *second);

struct property {
    const char *name;
    void *get;
    store_function *set;
    void *doc, *closure;
};

// clang-format off
#define STORES(X)                                  \
    X(view, "builtins", "memoryview", NULL)        \
    X(mapping, "mmap", "mmap", NULL)               \
    X(ndarray, "numpy", "ndarray", NULL)           \
    X(c_array, "_ctypes", "Array", NULL)           \
    X(c_value, "_ctypes", "_SimpleCData", "value")
// clang-format on

struct store {
    const char *module, *type;
    const char *property; /* NULL for the store of an item */
    store_function *wrapper, **original;
};

/* The calling thread has the GIL. */
static const char *shared_memory_of(PyObject *object) {
    void *view[VIEW_WORDS];
    if (py.PyObject_GetBuffer(object, view, WITH_STRIDES) != 0) {
        py.PyErr_Clear();
        return NULL;
    }
    const char *name = gs_shared_memory_at(view[0]);
    py.PyBuffer_Release(view);
    return name;
}

static void pass_point(PyObject *object) {
    const char *name = gs_has_family() && gs_known() ? shared_memory_of(object) : NULL;
    struct gs_thread *self = name ? gs_controlled() : NULL;
    if (!self)
        return;
    gs_sched.hint = GS_HINT_SHARED;
    gs_point(self, GS_EV_EDGE, NULL, NULL);
    if (gs_logs_files())
        gs_log_access(name, GS_FILE_WRITE);
}

#define X(name, module, type, property)                                       \
    static store_function *original_##name;                                   \
    static int store_in_##name(PyObject *object, void *first, void *second) { \
        pass_point(object);                                                   \
        return original_##name(object, first, second);                        \
    }
STORES(X)
#undef X

static void *field_of(PyObject *type, size_t distance) {
    return *(void **)((char *)&GS_FIELD(type, type_name, const char *) + distance);
}

static PyObject *look_up(PyObject *dictionary, const char *name) {
    PyObject *key, *value;
    for (ssize_t cursor = 0; py.PyDict_Next(dictionary, &cursor, &key, &value);) {
        char text[32] = "";
        if (strcmp(gs_type_name(key), "str") == 0 && gs_append_str(text, 0, sizeof text, key) &&
            strcmp(text, name) == 0)
            return value;
    }
    return NULL;
}

static void wrap(store_function **slot, const struct store *store) {
    if (!*store->original)
        *store->original = *slot;
    if (*slot && *slot == *store->original)
        *slot = store->wrapper;
}

static void wrap_items(PyObject *type, const struct store *store) {
    store_function **methods = field_of(type, TO_MAPPING_METHODS);
    if (methods)
        wrap(&methods[STORE_METHOD], store);
}

static void wrap_type(PyObject *type, const struct store *store) {
    if (store->property) {
        for (struct property *each = field_of(type, TO_PROPERTIES); each && each->name; each++)
            if (strcmp(each->name, store->property) == 0)
                wrap(&each->set, store);
        return;
    }
    wrap_items(type, store);
    /* A subclass has its own copy of the function. The keys are the subclasses' addresses. A built-in type
     * has a small number in that field instead. */
    PyObject *subclasses = strcmp(store->module, "builtins") != 0 ? field_of(type, TO_SUBCLASSES) : NULL,
             *key;
    for (ssize_t cursor = 0;
         subclasses && *store->original && py.PyDict_Next(subclasses, &cursor, &key, NULL);)
        wrap_items((PyObject *)py.PyLong_AsLong(key), store);
}

static void wrap_store(void *data) {
    const struct store *store = data;
    PyObject *module = look_up(gs_all_modules(), store->module);
    bool is_module = module && strcmp(gs_type_name(module), "module") == 0;
    PyObject *type = is_module ? look_up(py.PyModule_GetDict(module), store->type) : NULL;
    const char *kind = type ? gs_type_name(type) : "";
    if (strcmp(kind, "type") == 0 || strncmp(kind, "_ctypes.PyC", strlen("_ctypes.PyC")) == 0)
        wrap_type(type, store);
}

void gs_python_watch_shared_stores(void) {
#define X(name, module, type, property) {module, type, property, store_in_##name, &original_##name},
    static struct store stores[] = {STORES(X)};
#undef X
    if (!py.attached || py.is_finalizing() || !gs_all_modules())
        return;
    bool was_busy = gs_set_busy(gs_self, true);
    for (size_t i = 0; i < GS_LENGTH(stores); i++)
        gs_try(wrap_store, &stores[i]);
    gs_set_busy(gs_self, was_busy);
}

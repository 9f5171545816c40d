/* Watches extension modules being loaded. One may own a random generator, and on a free-threaded build one
 * that does not declare itself safe turns the GIL back on. */
#include "runtime/cpython/api.h"

#include <limits.h>

#define ENABLED_FOR_GOOD INT_MAX /* smaller values count the imports that have the GIL on for a while */

static gs_builtin *create_dynamic, *exec_dynamic, *exec_builtin;
static bool gil_is_explained;

static bool gil_is_enabled(void) {
    return py.free_threaded && GS_FIELD(gs_gil_state(), gil_enabled, int) == ENABLED_FOR_GOOD;
}

static void note_gil(PyObject *spec) {
    char name[128] = "";
    PyObject *str = gs_attribute(spec, "name");
    const char *text = str ? py.PyUnicode_AsUTF8(str) : NULL;
    if (text)
        gs_append_str(name, 0, sizeof name, str);
    py.PyErr_Clear();
    py.Py_DecRef(str);
    gs_note(GS_NOTE_GIL_ENABLED,
            "Importing %s turned the GIL back on, because that extension does not declare that it runs "
            "without it. Races that need free threading were not searched; PYTHON_GIL=0 keeps the GIL off.",
            *name ? name : "a module");
}

/* What we allocate while the thread is marked busy is no part of the run. */
static void inspect(void (*look)(PyObject *), PyObject *object) {
    struct gs_thread *self = gs_known();
    if (!self)
        return;
    gs_set_busy(self, true);
    look(object);
    gs_set_busy(self, false);
}

/* The first of its array of arguments is the module's spec. */
static PyObject *on_create_dynamic(PyObject *imp, PyObject *arguments, void *count, void *c) {
    PyObject *module = create_dynamic(imp, arguments, count, c);
    if (module && !gil_is_explained && gil_is_enabled()) {
        gil_is_explained = true;
        inspect(note_gil, *(PyObject **)arguments);
    }
    return module;
}

static PyObject *execute(gs_builtin *original, PyObject *imp, PyObject *module) {
    PyObject *result = original(imp, module, NULL, NULL);
    if (result && !gs.running)
        inspect(gs_seeds_meet_module, module);
    return result;
}

static PyObject *on_exec_dynamic(PyObject *imp, PyObject *module, void *b, void *c) {
    (void)b, (void)c;
    return execute(exec_dynamic, imp, module);
}

static PyObject *on_exec_builtin(PyObject *imp, PyObject *module, void *b, void *c) {
    (void)b, (void)c;
    return execute(exec_builtin, imp, module);
}

void gs_extensions_attach(void) {
    gil_is_explained = gil_is_enabled(); /* The user has asked for it. */
    if (exec_builtin)
        return;
    PyObject *imp = gs_loaded_module("_imp");
    exec_builtin = gs_replace_builtin(gs_peek(imp, "exec_builtin"), on_exec_builtin);
    exec_dynamic = gs_replace_builtin(gs_peek(imp, "exec_dynamic"), on_exec_dynamic);
    if (py.free_threaded)
        create_dynamic = gs_replace_builtin(gs_peek(imp, "create_dynamic"), on_create_dynamic);
}

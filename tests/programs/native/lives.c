/* Types for the audit: sound ones, ones with one fault each, and ones that punish a careless caller. */
#include <Python.h>
#include <pthread.h>
#include <structmember.h>

#pragma GCC diagnostic ignored "-Wunused-function" /* each build has only some of the types */

typedef struct {
    PyObject_HEAD PyObject *item;
    PyObject *weak_references;
    pthread_t owner;
} Holder;

static int traverse(Holder *self, visitproc visit, void *arg) {
    Py_VISIT(self->item);
    return 0;
}

static int clear(Holder *self) {
    Py_CLEAR(self->item);
    return 0;
}

static void release(Holder *self) {
    clear(self);
    Py_TYPE(self)->tp_free(self);
}

static void without_untrack(Holder *self) {
    if (self->weak_references)
        PyObject_ClearWeakRefs((PyObject *)self);
    release(self);
}

static void without_clearing_references(Holder *self) {
    PyObject_GC_UnTrack(self);
    release(self);
}

static void dealloc(Holder *self) {
    PyObject_GC_UnTrack(self);
    without_untrack(self);
}

/* It comes back to life in order to close itself, and never asks whether anyone has taken a reference since.
 */
static void closing_with_references_alive(Holder *self) {
    PyObject_GC_UnTrack(self);
    ((PyObject *)self)->ob_refcnt = 1;
    clear(self);
    ((PyObject *)self)->ob_refcnt = 0;
    without_untrack(self);
}

static void only_on_own_thread(Holder *self) {
    if (!pthread_equal(self->owner, pthread_self()))
        abort();
    dealloc(self);
}

static int hold_argument(Holder *self, PyObject *arguments, PyObject *keywords) {
    (void)keywords;
    PyObject *item;
    self->owner = pthread_self();
    if (!PyArg_ParseTuple(arguments, "O", &item))
        return -1;
    Py_INCREF(item);
    Py_XSETREF(self->item, item);
    return 0;
}

static int remember_thread(Holder *self, PyObject *arguments, PyObject *keywords) {
    (void)arguments, (void)keywords;
    self->owner = pthread_self();
    return 0;
}

static int crash(Holder *self, PyObject *arguments, PyObject *keywords) {
    (void)self, (void)arguments, (void)keywords;
    abort();
}

static int hang_without_arguments(Holder *self, PyObject *arguments, PyObject *keywords) {
    while (!PyTuple_GET_SIZE(arguments))
        pause();
    return hold_argument(self, arguments, keywords);
}

static int want_password(Holder *self, PyObject *arguments, PyObject *keywords) {
    if (hold_argument(self, arguments, keywords) != 0)
        return -1;
    if (PyUnicode_Check(self->item) && PyUnicode_CompareWithASCIIString(self->item, "sesame") == 0)
        return 0;
    PyErr_SetString(PyExc_ValueError, "wrong password");
    return -1;
}

#define TYPE(name, init, destroy)                                                                      \
    {                                                                                                  \
        PyVarObject_HEAD_INIT(NULL, 0).tp_name = "lives." name, .tp_basicsize = sizeof(Holder),        \
                                    .tp_flags =                                                        \
                                        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_BASETYPE, \
                                    .tp_weaklistoffset = offsetof(Holder, weak_references),            \
                                    .tp_new = PyType_GenericNew, .tp_init = (initproc)(init),          \
                                    .tp_dealloc = (destructor)(destroy),                               \
                                    .tp_traverse = (traverseproc)traverse, .tp_clear = (inquiry)clear, \
    }

static PyTypeObject types[] = {
    TYPE("Sound", hold_argument, dealloc),
#if defined(FAULTY)
    TYPE("StaysTracked", hold_argument, without_untrack),
    TYPE("LeavesReferences", hold_argument, without_clearing_references),
    TYPE("Homebound", remember_thread, only_on_own_thread),
#elif defined(REACHABLE)
    TYPE("Reachable", hold_argument, closing_with_references_alive),
#elif defined(TOUCHY)
    TYPE("Crashes", crash, dealloc),
    TYPE("Hangs", hang_without_arguments, dealloc),
    TYPE("Connection", hold_argument, dealloc),
#else
    TYPE("Locked", want_password, without_untrack),
#endif
};

PyMODINIT_FUNC PyInit_lives(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "lives", .m_size = -1};
    PyObject *module = PyModule_Create(&definition);
    for (PyTypeObject *type = types; module && type < types + sizeof types / sizeof *types; type++) {
        Py_INCREF(type);
        if (PyType_Ready(type) != 0 ||
            PyModule_AddObject(module, strchr(type->tp_name, '.') + 1, (PyObject *)type) != 0)
            Py_CLEAR(module);
    }
    return module;
}

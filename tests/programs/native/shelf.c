// Four faults that an audit can find although there is a GIL. -DFIXED corrects them all.
#include <Python.h>

#define UNUSED __attribute__((unused))
#define SEATS 2

#ifdef FIXED
enum { IS_FIXED = 1 };
#else
enum { IS_FIXED = 0 };
#endif

typedef struct Shelf {
    PyObject ob_base;
    PyObject *item;
    int seated;
    struct Shelf *next;
} Shelf;

static Shelf *registry;

static void let_others_run(void) {
    PyEval_RestoreThread(PyEval_SaveThread());
}

static PyObject *make(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    Shelf *shelf = (Shelf *)PyType_GenericNew(type, arguments, keywords);
    if (shelf) {
        shelf->item = Py_NewRef(Py_None);
        shelf->next = registry;
        registry = shelf;
    }
    return (PyObject *)shelf;
}

// Another thread can find it in the registry while it is being destroyed.
static void destroy(PyObject *self) {
    Shelf *shelf = (Shelf *)self, **link = &registry;
    if (!IS_FIXED)
        let_others_run();
    while (*link != shelf)
        link = &(*link)->next;
    *link = shelf->next;
    Py_DECREF(shelf->item);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *newest(UNUSED PyObject *module, UNUSED PyObject *nothing) {
    Py_XDECREF(Py_XNewRef((PyObject *)registry));
    Py_RETURN_NONE;
}

// It holds no reference to the old item while the new one's __hash__ runs.
static PyObject *swap(PyObject *self, PyObject *item) {
    PyObject *old = ((Shelf *)self)->item, *held = IS_FIXED ? Py_NewRef(old) : NULL;
    if (PyObject_Hash(item) == -1 || PyObject_Hash(old) == -1) {
        Py_XDECREF(held);
        return NULL;
    }
    Py_XDECREF(held);
    Py_SETREF(((Shelf *)self)->item, Py_NewRef(item));
    Py_RETURN_NONE;
}

// It keeps a pointer to the list's items, which another thread may free.
static PyObject *weigh(UNUSED PyObject *module, PyObject *list) {
    if (!PyList_Check(list))
        return PyErr_Format(PyExc_TypeError, "it takes a list");
    PyObject *items = IS_FIXED ? PyList_AsTuple(list) : Py_NewRef(list);
    PyObject **first = PySequence_Fast_ITEMS(items), **end = first + PySequence_Fast_GET_SIZE(items);
    while (first < end && PyObject_Hash(*first) != -1)
        first++;
    Py_DECREF(items);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

// It has room for two threads only.
static PyObject *sit(PyObject *self, UNUSED PyObject *nothing) {
    if (++((Shelf *)self)->seated > SEATS && !IS_FIXED)
        abort();
    let_others_run();
    ((Shelf *)self)->seated--;
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {{"swap", swap, METH_O, NULL}, {"sit", sit, METH_NOARGS, NULL}, {0}};
static PyMethodDef functions[] = {{"newest", newest, METH_NOARGS, NULL}, {"weigh", weigh, METH_O, NULL}, {0}};
static PyTypeObject type = {PyVarObject_HEAD_INIT(NULL, 0).tp_name = "shelf.Shelf",
                            .tp_basicsize = sizeof(Shelf), .tp_new = make, .tp_dealloc = destroy,
                            .tp_methods = methods};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "shelf", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit_shelf(void) {
    PyObject *module = PyModule_Create(&definition);
    return module && PyModule_AddType(module, &type) == 0 ? module : NULL;
}

// A type whose add() lets go of the GIL between reading its total and writing it. With -DREFUSES, it raises
// an exception instead if another thread is in there. Its other methods give results that vary whatever
// threads do. The docstring of add() leaves out its argument, as docstrings often do.
#include <Python.h>
#include <time.h>

#define UNUSED __attribute__((unused))

typedef struct {
    PyObject ob_base;
    long total;
    int is_busy;
} Tally;

static PyObject *add(PyObject *self, PyObject *number) {
    Tally *tally = (Tally *)self;
    long amount = PyLong_AsLong(number), total = tally->total;
    if (PyErr_Occurred())
        return NULL;
#ifdef REFUSES
    if (tally->is_busy)
        return PyErr_Format(PyExc_RuntimeError, "it is in use by another thread");
#endif
    tally->is_busy = 1;
    PyThreadState *state = PyEval_SaveThread();
    total += amount;
    PyEval_RestoreThread(state);
    tally->total = total;
    tally->is_busy = 0;
    Py_RETURN_NONE;
}

static PyObject *total(PyObject *self, UNUSED PyObject *nothing) {
    return PyLong_FromLong(((Tally *)self)->total);
}

static PyObject *ticket(UNUSED PyObject *self, UNUSED PyObject *nothing) {
    static long last;
    return PyLong_FromLong(++last);
}

static PyObject *now(UNUSED PyObject *self, UNUSED PyObject *nothing) {
    struct timespec moment;
    clock_gettime(CLOCK_MONOTONIC, &moment);
    return PyLong_FromLong(moment.tv_sec * 100 + moment.tv_nsec / 10000000);
}

static PyObject *unlock(UNUSED PyObject *self, PyObject *word) {
    if (!PyUnicode_Check(word) || PyUnicode_CompareWithASCIIString(word, "sesame") != 0)
        return PyErr_Format(PyExc_ValueError, "that is not the word");
    Py_RETURN_TRUE;
}

static PyMethodDef methods[] = {{"add", add, METH_O, "add()"},         {"total", total, METH_NOARGS, NULL},
                                {"ticket", ticket, METH_NOARGS, NULL}, {"now", now, METH_NOARGS, NULL},
                                {"unlock", unlock, METH_O, NULL},      {0}};
static PyTypeObject type = {PyVarObject_HEAD_INIT(NULL, 0).tp_name = "tally.Tally",
                            .tp_basicsize = sizeof(Tally), .tp_new = PyType_GenericNew,
                            .tp_methods = methods};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tally", .m_size = -1};

PyMODINIT_FUNC PyInit_tally(void) {
    PyObject *module = PyModule_Create(&definition);
    return module && PyModule_AddType(module, &type) == 0 ? module : NULL;
}

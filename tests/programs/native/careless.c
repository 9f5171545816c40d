// An extension whose functions each break one rule of the C API.
#include <Python.h>

static PyObject *allocate_without_gil(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
    PyThreadState *state = PyEval_SaveThread();
    void *block = PyObject_Malloc(64);
    PyEval_RestoreThread(state);
    PyObject_Free(block);
    Py_RETURN_NONE;
}

static PyObject *decref_without_gil(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
    PyObject *bytes = PyBytes_FromString("the only reference");
    if (!bytes)
        return NULL;
    PyThreadState *state = PyEval_SaveThread();
    Py_DECREF(bytes);
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

// Keeps a borrowed reference across a release of the GIL.
static PyObject *describe_first(PyObject *Py_UNUSED(module), PyObject *list) {
    if (PyList_Size(list) == 0)
        Py_RETURN_NONE;
    PyObject *item = PyList_GetItem(list, 0);
    PyEval_RestoreThread(PyEval_SaveThread());
    return PyObject_Repr(item);
}

static PyMethodDef methods[] = {
    {"allocate_without_gil", allocate_without_gil, METH_NOARGS, NULL},
    {"decref_without_gil", decref_without_gil, METH_NOARGS, NULL},
    {"describe_first", describe_first, METH_O, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "careless", .m_methods = methods};

PyMODINIT_FUNC PyInit_careless(void) {
    return PyModule_Create(&definition);
}

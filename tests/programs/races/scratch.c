// An extension that works in a static buffer with the GIL released. -DFIXED gives each call its own.
#include <Python.h>

static PyObject *total(PyObject *module, PyObject *argument) {
    (void)module;
#ifndef FIXED
    static
#endif
        volatile long buffer[8];
    long value = PyLong_AsLong(argument), sum = 0;
    PyThreadState *state = PyEval_SaveThread();
    for (int i = 0; i < 8; i++)
        buffer[i] = value;
    for (int i = 0; i < 8; i++)
        sum += buffer[i];
    PyEval_RestoreThread(state);
    return PyLong_FromLong(sum);
}

static PyMethodDef methods[] = {{"total", total, METH_O, NULL}, {0}};
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "scratch", .m_size = -1,
                                        .m_methods = methods};

PyMODINIT_FUNC PyInit_scratch(void) {
    return PyModule_Create(&definition);
}

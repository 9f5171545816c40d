// An extension that calls Python under its own mutex, and offers a safe and an unsafe way to wait for that.
#include <Python.h>
#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void lock_without_gil(void) {
    PyThreadState *state = PyEval_SaveThread();
    pthread_mutex_lock(&mutex);
    PyEval_RestoreThread(state);
}

static PyObject *call_locked(PyObject *Py_UNUSED(module), PyObject *callback) {
    lock_without_gil();
    PyObject *result = PyObject_CallObject(callback, NULL);
    pthread_mutex_unlock(&mutex);
    return result;
}

static PyObject *wait_with_gil(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
    Py_RETURN_NONE;
}

static PyObject *wait_without_gil(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
    lock_without_gil();
    pthread_mutex_unlock(&mutex);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"call_locked", call_locked, METH_O, NULL},
    {"wait_with_gil", wait_with_gil, METH_NOARGS, NULL},
    {"wait_without_gil", wait_without_gil, METH_NOARGS, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "engine", .m_methods = methods};

PyMODINIT_FUNC PyInit_engine(void) {
    return PyModule_Create(&definition);
}

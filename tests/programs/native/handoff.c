// A lock that costs nothing without contention: the second thread takes the real lock on the owner's behalf,
// and then waits for it.
#include <Python.h>
#include <pythread.h>

typedef struct {
    PyObject_HEAD PyThread_type_lock real;
    unsigned long owner;
} Lock;

static PyObject *acquire(PyObject *object, PyObject *unused) {
    (void)unused;
    Lock *lock = (Lock *)object;
    if (!lock->real)
        lock->real = PyThread_allocate_lock();
    if (lock->owner) {
        PyThread_acquire_lock(lock->real, NOWAIT_LOCK);
        PyThreadState *state = PyEval_SaveThread();
        PyThread_acquire_lock(lock->real, WAIT_LOCK);
        PyEval_RestoreThread(state);
    }
    lock->owner = PyThread_get_thread_ident();
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {{"acquire", acquire, METH_NOARGS, NULL}, {NULL, NULL, 0, NULL}};
static PyType_Slot slots[] = {{Py_tp_methods, methods}, {0, NULL}};
static PyType_Spec spec = {"handoff.Lock", sizeof(Lock), 0, Py_TPFLAGS_DEFAULT, slots};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "handoff"};

PyMODINIT_FUNC PyInit_handoff(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddObject(module, "Lock", PyType_FromSpec(&spec)) < 0)
        Py_CLEAR(module);
    return module;
}

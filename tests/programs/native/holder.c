// One shared reference, for free-threaded builds, and the legal things that look like its misuse.
// -DLOCKED corrects the races. Each of them has an allocation in its window, which is a scheduling point.
#include <Python.h>

#ifdef LOCKED
static PyMutex mutex;
#define LOCK() PyMutex_Lock(&mutex)
#define UNLOCK() PyMutex_Unlock(&mutex)
#else
#define LOCK()
#define UNLOCK()
#endif
#define UNUSED __attribute__((unused))

static PyObject *value;

static void use_scratch_memory(void) {
    PyMem_Free(PyMem_Malloc(1));
}

// Two threads can read the same old value, and both release it.
static PyObject *replace(UNUSED PyObject *module, PyObject *factory) {
    PyObject *fresh = PyObject_CallNoArgs(factory);
    if (!fresh)
        return NULL;
    LOCK();
    PyObject *old = value;
    use_scratch_memory();
    value = fresh;
    UNLOCK();
    Py_XDECREF(old);
    Py_RETURN_NONE;
}

// The value can be freed before it has got its new reference.
static PyObject *get(UNUSED PyObject *module, UNUSED PyObject *nothing) {
    LOCK();
    PyObject *found = value;
    use_scratch_memory();
    Py_INCREF(found);
    UNLOCK();
    return found;
}

// A type with a free list of one, which brings an instance back to life without telling the interpreter.
static PyObject *spare;

static void recycle(PyObject *self) {
    spare = self;
}

static PyTypeObject recycled_type = {PyVarObject_HEAD_INIT(NULL, 0).tp_name = "holder.Recycled",
                                     .tp_basicsize = sizeof(PyObject), .tp_dealloc = recycle};

static PyObject *recycled(UNUSED PyObject *module, UNUSED PyObject *nothing) {
    if (!spare)
        return PyObject_New(PyObject, &recycled_type);
    Py_SET_REFCNT(spare, 1);
    return spare;
}

// A watcher that keeps a dict the first time that it is destroyed.
static PyObject *rescued;

static int rescue(PyDict_WatchEvent event, PyObject *dict, UNUSED PyObject *key, UNUSED PyObject *item) {
    if (event == PyDict_EVENT_DEALLOCATED && !rescued)
        rescued = Py_NewRef(dict);
    return 0;
}

static PyObject *revive_dict(UNUSED PyObject *module, UNUSED PyObject *nothing) {
    int watcher = PyDict_AddWatcher(rescue);
    PyObject *dict = PyDict_New();
    PyDict_Watch(watcher, dict);
    Py_DECREF(dict);
    PyDict_Unwatch(watcher, rescued);
    PyDict_ClearWatcher(watcher);
    Py_CLEAR(rescued);
    Py_RETURN_NONE;
}

// A list from the free list is made while the reference tracer is away, and destroyed when it is back.
static PyObject *hide_from_tracer(UNUSED PyObject *module, UNUSED PyObject *nothing) {
    void *data;
    PyRefTracer tracer = PyRefTracer_GetTracer(&data);
    Py_DECREF(PyList_New(0));
    PyRefTracer_SetTracer(NULL, NULL);
    PyObject *list = PyList_New(0);
    PyRefTracer_SetTracer(tracer, data);
    return list;
}

static PyMethodDef functions[] = {{"replace", replace, METH_O, NULL},
                                  {"get", get, METH_NOARGS, NULL},
                                  {"recycled", recycled, METH_NOARGS, NULL},
                                  {"revive_dict", revive_dict, METH_NOARGS, NULL},
                                  {"hide_from_tracer", hide_from_tracer, METH_NOARGS, NULL},
                                  {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "holder", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit_holder(void) {
    PyObject *module = PyType_Ready(&recycled_type) == 0 ? PyModule_Create(&definition) : NULL;
    if (module)
        PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
    return module;
}

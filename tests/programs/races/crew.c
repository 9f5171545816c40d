// An extension type whose constructor has two threads of its own count, with no lock. -DFIXED counts
// atomically.
#include <Python.h>
#include <pthread.h>

#ifdef FIXED
#define COUNTER _Atomic long
#else
#define COUNTER volatile long
#endif

static void *count(void *counter) {
    *(COUNTER *)counter += 1;
    return NULL;
}

static int start_crew(PyObject *self, PyObject *arguments, PyObject *keywords) {
    (void)self, (void)arguments, (void)keywords;
    COUNTER *counter = calloc(1, sizeof *counter);
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, count, (void *)counter);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    if (*counter != 2)
        abort();
    free((void *)counter);
    return 0;
}

static PyTypeObject crew_type = {PyVarObject_HEAD_INIT(NULL, 0).tp_name = "crew.Crew",
                                 .tp_basicsize = sizeof(PyObject), .tp_init = start_crew,
                                 .tp_new = PyType_GenericNew};
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "crew", .m_size = -1};

PyMODINIT_FUNC PyInit_crew(void) {
    PyObject *module = PyModule_Create(&definition);
    return module && PyModule_AddType(module, &crew_type) == 0 ? module : NULL;
}

/* A scenario's native threads: pthreads that Python did not start, and that enter it as a library's callback
 * does. It uses no structure of CPython's, so one build serves every interpreter. scenario.py calls it. */
#include "include/gilstress.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* From Python.h, which would tie us to one version. */
extern int PyGILState_Ensure(void);
extern void PyGILState_Release(int state);
extern void *PyObject_CallFunction(void *callable, const char *format, ...);
extern void Py_DecRef(void *object);
extern void PyErr_Print(void);

struct native_thread {
    pthread_t handle;
    void *job;
    int worker;
};

static void *run_job(void *data) {
    struct native_thread *thread = data;
    char name[32];
    snprintf(name, sizeof name, "native-%d", thread->worker);
    if (gilstress_name_thread)
        gilstress_name_thread(name);
    int state = PyGILState_Ensure();
    void *result = PyObject_CallFunction(thread->job, "i", thread->worker);
    if (!result)
        PyErr_Print();
    Py_DecRef(result);
    PyGILState_Release(state);
    return NULL;
}

/* The caller keeps `job` alive until the thread is joined. Returns NULL if no thread can be started. */
__attribute__((visibility("default"))) struct native_thread *gilstress_host_start(void *job, int worker) {
    struct native_thread *thread = malloc(sizeof *thread);
    if (!thread)
        return NULL;
    thread->job = job;
    thread->worker = worker;
    if (pthread_create(&thread->handle, NULL, run_job, thread) == 0)
        return thread;
    free(thread);
    return NULL;
}

/* Call it without the GIL. */
__attribute__((visibility("default"))) void gilstress_host_join(struct native_thread *thread) {
    pthread_join(thread->handle, NULL);
    free(thread);
}

/* A library whose thread drops a Python object after it has handed over its result, and then does much other
 * tidying up. A program that calls drain() before it ends is correct. */
#include <Python.h>
#include <pthread.h>
#include <semaphore.h>

#define TIDY pthread_mutex_lock(&lock), pthread_mutex_unlock(&lock);
#define FOUR_TIMES(step) step step step step

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t has_result, has_tidied, never;

// A finalizing interpreter ends a thread that asks for the GIL, and a destructor cannot be unwound.
struct Owner {
    PyObject *object;
    ~Owner() {
        PyGILState_STATE state = PyGILState_Ensure();
        Py_DECREF(object);
        PyGILState_Release(state);
    }
};

static void *work(void *object) {
    {
        Owner owner{static_cast<PyObject *>(object)};
        sem_post(&has_result);
    }
    FOUR_TIMES(FOUR_TIMES(FOUR_TIMES(TIDY)))
    sem_post(&has_tidied);
    sem_wait(&never);
    return nullptr;
}

/* Takes over a reference to the object. */
extern "C" void compute(PyObject *object) {
    pthread_t thread;
    sem_init(&has_result, 0, 0);
    sem_init(&has_tidied, 0, 0);
    sem_init(&never, 0, 0);
    pthread_create(&thread, nullptr, work, object);
    sem_wait(&has_result);
}

extern "C" void drain() {
    sem_wait(&has_tidied);
}

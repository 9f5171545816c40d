// Lets any thread of a Python process call service.ml.
//
// OCaml 4 runs one thread at a time, and runtime_lock stands for its master lock. OCaml code takes the GIL
// while it holds that lock, so requests must arrive without the GIL.

#include <Python.h>

#define CAML_NAME_SPACE
#include <caml/alloc.h>
#include <caml/callback.h>
#include <caml/custom.h>

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

static pthread_mutex_t runtime_lock = PTHREAD_MUTEX_INITIALIZER;

#ifdef FIXED

// The operations of pyml's wrappers. Its own finalizer calls Py_DECREF on whichever thread collects.
extern struct custom_operations pyops;

struct deferred {
    PyObject *object;
    struct deferred *next;
};

// References that finalized wrappers owned. Guarded by runtime_lock.
static struct deferred *deferred;

static void defer_decref(value wrapper) {
    struct deferred *entry = malloc(sizeof *entry);
    if (entry == NULL)
        return; // Without the GIL, a leak is the only safe way out.
    entry->object = *(PyObject **)Data_custom_val(wrapper);
    entry->next = deferred;
    deferred = entry;
}

// Unlocks before it drops the references, since a __del__ method may make another request.
static void leave_runtime(void) {
    struct deferred *entry = deferred;
    deferred = NULL;
    pthread_mutex_unlock(&runtime_lock);
    if (entry == NULL)
        return;
    PyGILState_STATE gil = PyGILState_Ensure();
    while (entry != NULL) {
        struct deferred *next = entry->next;
        Py_XDECREF(entry->object);
        free(entry);
        entry = next;
    }
    PyGILState_Release(gil);
}

#else

static void leave_runtime(void) {
    pthread_mutex_unlock(&runtime_lock);
}

#endif

// Call once, with the GIL held, before any request.
void service_start(void) {
#ifdef FIXED
    pyops.finalize = defer_decref;
#endif
    // OCaml takes over SIGSEGV and the signal stack to detect stack overflow. They are the process's own.
    struct sigaction action;
    stack_t stack;
    sigaction(SIGSEGV, NULL, &action);
    sigaltstack(NULL, &stack);

    static char name[] = "service";
    static char *arguments[] = {name, NULL};
    caml_startup(arguments);

    sigaltstack(&stack, NULL);
    sigaction(SIGSEGV, &action, NULL);
}

long service_stripped_length(const char *text) {
    pthread_mutex_lock(&runtime_lock);
    value argument = caml_copy_string(text); // May collect and move the closure, so it comes first.
    long length = Long_val(caml_callback(*caml_named_value("stripped_length"), argument));
    leave_runtime();
    return length;
}

long service_sum_of_squares(long count) {
    pthread_mutex_lock(&runtime_lock);
    long sum = Long_val(caml_callback(*caml_named_value("sum_of_squares"), Val_long(count)));
    leave_runtime();
    return sum;
}

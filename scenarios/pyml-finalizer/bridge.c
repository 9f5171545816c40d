// Lets any thread of a Python process call service.ml.
//
// OCaml runs one thread at a time in a domain, and runtime_lock stands for its master lock. OCaml code takes
// the GIL while it holds that lock, so requests must arrive without the GIL.

#include <Python.h>

#define CAML_NAME_SPACE
#include <caml/alloc.h>
#include <caml/callback.h>
#include <caml/custom.h>
#include <caml/threads.h>
#include <caml/version.h>

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>

static pthread_mutex_t runtime_lock = PTHREAD_MUTEX_INITIALIZER;

// OCaml 5 keeps its state in each thread, so a thread that it did not start must register first.
#define MUST_REGISTER (OCAML_VERSION_MAJOR >= 5)

#if MUST_REGISTER
// Whether the current request has registered its thread. Guarded by runtime_lock.
static bool has_registered;
#endif

static void lock_runtime(void) {
    pthread_mutex_lock(&runtime_lock);
#if MUST_REGISTER
    has_registered = caml_c_thread_register();
    caml_acquire_runtime_system();
#endif
}

static void unlock_runtime(void) {
#if MUST_REGISTER
    caml_release_runtime_system();
    if (has_registered)
        caml_c_thread_unregister();
#endif
    pthread_mutex_unlock(&runtime_lock);
}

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
    unlock_runtime();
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
    unlock_runtime();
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
#if MUST_REGISTER
    caml_release_runtime_system();
#endif

    sigaltstack(&stack, NULL);
    sigaction(SIGSEGV, &action, NULL);
}

long service_stripped_length(const char *text) {
    lock_runtime();
    value argument = caml_copy_string(text); // May collect and move the closure, so it comes first.
    long length = Long_val(caml_callback(*caml_named_value("stripped_length"), argument));
    leave_runtime();
    return length;
}

long service_sum_of_squares(long count) {
    lock_runtime();
    long sum = Long_val(caml_callback(*caml_named_value("sum_of_squares"), Val_long(count)));
    leave_runtime();
    return sum;
}

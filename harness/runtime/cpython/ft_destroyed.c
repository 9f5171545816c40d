/* Finds an object that is destroyed twice on a free-threaded build, through CPython's reference tracer.
 *
 * Most objects are freed when they are destroyed, and ft_freed.c sees to those. But lists, tuples and a few
 * others go to a free list, where a second destruction puts them twice, and two later objects are then one.
 *
 * The check is limited to those types of CPython's own. A second destruction of any other can be right: a
 * finalizer may have brought the object back to life, or an extension may keep a free list of its own.
 *
 * The mark of destruction is in the object's header, which CPython resets for each new object. So it stays
 * true while the program has put its own tracer in the place of ours, as tracemalloc does. */
#include "runtime/cpython/ft_objects.h"

#include <dlfcn.h>

/* Blocks that are held back move later objects, and a set of those changes its order. */
#define FIRST_REVISION 3
#define EVENT_DESTROY 1  /* PyRefTracer_DESTROY */
#define DESTROYED 0x8000 /* in flags, of which CPython uses only the lowest few */
#define REMEMBERED 2048  /* destructions for which we can still say who it was */
#define UNKNOWN_SERIAL UINT32_MAX

typedef int tracer(struct gs_ft_header *object, int event, void *data);

struct dict {
    struct gs_ft_header header;
    ssize_t length;
    uint8_t watchers;
};

/* The dict comes first, for is_never_revived(). */
static const char *const type_symbols[] = {"PyDict_Type", "PyList_Type",  "PyTuple_Type", "PyFloat_Type",
                                           "PyLong_Type", "PySlice_Type", "PyMethod_Type"};
static PyObject *types[GS_LENGTH(type_symbols)];
static struct gs_ft_death recent[REMEMBERED]; /* The thread that has the turn guards these two. */
static uint32_t recent_count;
static PyObject *string_type;
static GS_THREAD_LOCAL const void *dying_string;

bool gs_ft_is_string(const struct gs_ft_header *object) {
    return object->type == string_type;
}

bool gs_ft_take_dying_string(const void *block) {
    if (block != dying_string)
        return false;
    dying_string = NULL;
    return true;
}

/* A dict's watcher is told of its destruction, and may keep it. */
static bool is_never_revived(const struct gs_ft_header *object) {
    for (size_t i = 0; i < GS_LENGTH(type_symbols); i++)
        if (object->type == types[i])
            return i > 0 || !((const struct dict *)object)->watchers;
    return false;
}

const struct gs_ft_death *gs_ft_destruction_before(const struct gs_ft_death *death) {
    for (uint32_t age = 1; age <= REMEMBERED; age++) {
        const struct gs_ft_death *earlier = &recent[(recent_count - age) % REMEMBERED];
        if (earlier->object == death->object && earlier->type == death->type)
            return earlier;
    }
    return death;
}

static int on_event(struct gs_ft_header *object, int event, void *unused) {
    (void)unused;
    if (event != EVENT_DESTROY)
        return 0;
    gs_ft_expect_free(object);
    if (gs_ft_is_string(object))
        dying_string = object;
    struct gs_thread *self = is_never_revived(object) ? gs_ft_witness() : NULL;
    if (!self)
        return 0;
    if (object->flags & DESTROYED)
        gs_ft_fail(GS_FAIL_DOUBLE_DEALLOC, &(struct gs_ft_death){object, object->type, UNKNOWN_SERIAL, 0},
                   "destroyed");
    object->flags |= DESTROYED;
    recent[recent_count++ % REMEMBERED] = gs_ft_record_death(self, object);
    return 0;
}

/* Tries on an object of our own what the check relies on. */
static bool new_objects_lose_the_mark(void) {
    PyObject *(*initialise)(void *object, PyObject *type) = dlsym(RTLD_DEFAULT, "PyObject_Init");
    PyObject *plain_type = dlsym(RTLD_DEFAULT, "PyBaseObject_Type");
    static struct gs_ft_header trial;
    trial.flags = DESTROYED;
    return initialise && plain_type && initialise(&trial, plain_type) && !(trial.flags & DESTROYED);
}

bool gs_ft_attach(void) {
    if (gs.settings.revision < FIRST_REVISION ||
        py.layout->object_type != offsetof(struct gs_ft_header, type))
        return false;
    tracer *(*get_tracer)(void **data) = dlsym(RTLD_DEFAULT, "PyRefTracer_GetTracer");
    int (*set_tracer)(tracer *, void *data) = dlsym(RTLD_DEFAULT, "PyRefTracer_SetTracer");
    bool possible = get_tracer && set_tracer && !get_tracer(&(void *){NULL}) && new_objects_lose_the_mark();
    for (size_t i = 0; possible && i < GS_LENGTH(type_symbols); i++)
        types[i] = dlsym(RTLD_DEFAULT, type_symbols[i]);
    string_type = dlsym(RTLD_DEFAULT, "PyUnicode_Type");
    dlerror();
    return possible && set_tracer(on_event, NULL) == 0;
}

/* A tracked object whose reference count is 0 is inside its destructor. A collection that starts then takes
 * it for garbage and destroys it again. We look for such objects where that could happen, and while a
 * collection has one in reach, we stand in for its type's tp_dealloc to catch the second call itself. */
#include "runtime/cpython/api.h"
#include "runtime/detect/detect.h"
#include "runtime/sched/decide.h"

#define MAX_DYING 8 /* objects that are remembered at a time */
/* Looking takes time, so a run may visit only FIRST_CREDIT objects, and CREDIT_PER_STEP more for each step.
 * Sites that have had a look before earn only one object for each STEPS_FOR_A_REPEAT steps, and look at only
 * one in ALLOCATIONS_FOR_A_LOOK allocations. */
#define FIRST_CREDIT 100000
#define CREDIT_PER_STEP 8
#define STEPS_FOR_A_REPEAT 2
#define ALLOCATIONS_FOR_A_LOOK 16
#define SITES 1021           /* slots for the sites that have had a look */
#define LARGEST_PREHEADER 48 /* bytes from the start of a block to the object in it */

typedef void (*destructor)(PyObject *);

static struct dying {
    PyObject *object;
    uint32_t thread;
    gs_ref stack;
    destructor *slot; /* the tp_dealloc that we have replaced, during a collection */
    destructor original;
} dying[MAX_DYING];
static size_t dying_count;
static uint64_t visited;

static struct dying *note(struct gs_thread *self, PyObject *object) {
    for (size_t i = 0; i < dying_count; i++)
        if (dying[i].object == object)
            return &dying[i];
    struct dying *entry = &dying[dying_count < MAX_DYING ? dying_count++ : MAX_DYING - 1];
    if (entry->slot)
        return entry;
    *entry = (struct dying){.object = object};
    if (self) {
        entry->thread = self->id;
        entry->stack = gs_log_stack(self);
        if (gs.settings.trace)
            gs_trace(self, GS_MARK_DYING, object, 0);
    }
    return entry;
}

static bool is_known(const PyObject *object) {
    for (size_t i = 0; i < dying_count; i++)
        if (dying[i].object == object)
            return true;
    return false;
}

/* A type that the collector can neither clear nor finalize is never destroyed by it. */
static bool is_at_risk(PyObject *object) {
    PyObject *type = gs_type_of(object);
    return GS_FIELD(type, type_clear, void *) || GS_FIELD(type, type_finalize, void *);
}

static PyObject *next_dying(int generation, void **cursor) {
    void *list = gs_gc_list(generation);
    while ((*cursor = gs_gc_next(*cursor ? *cursor : list)) != list) {
        PyObject *object = (PyObject *)((char *)*cursor + py.layout->gc_head_size);
        visited++;
        if (*(const uint32_t *)object == 0 && is_at_risk(object))
            return object;
    }
    return NULL;
}

/* A new site always gets a look. One that has been seen before may use only a little of the credit. */
static bool is_worth_a_look(const struct gs_thread *self, bool releasing_gil) {
    static uint32_t seen[SITES];
    uint32_t site = self->site + releasing_gil, *slot = &seen[site % SITES];
    bool first = *slot != site;
    *slot = site;
    if (first || visited > FIRST_CREDIT + gs_sched.steps / STEPS_FOR_A_REPEAT)
        return first;
    return releasing_gil ||
           self->counts[GS_EV_ALLOC] % ALLOCATIONS_FOR_A_LOOK == gs.plan.seed % ALLOCATIONS_FOR_A_LOOK;
}

int gs_look_for_dying(struct gs_thread *self, bool releasing_gil) {
    if (py.layout->free_threaded || !gs_takes_turns() || !gs_gc_is_on() || gs_python_of(self)->collecting ||
        visited > FIRST_CREDIT + CREDIT_PER_STEP * gs_sched.steps)
        return GS_NO_COLLECTION;
    if ((!releasing_gil && !gs_gc_starts_in_allocations()) || !is_worth_a_look(self, releasing_gil))
        return GS_NO_COLLECTION;
    bool thorough = releasing_gil && gs.plan.scan_all;
    for (int generation = 0; generation < (thorough ? 3 : py.layout->incremental ? 1 : 2); generation++) {
        void *cursor = NULL;
        PyObject *object = next_dying(generation, &cursor);
        if (!object)
            continue;
        if (!is_known(object)) {
            /* At an allocation we cannot tell which thread is destroying the object: it may be a preempted
             * one. */
            note(releasing_gil ? self : NULL, object);
            gs_warn(GS_WARN_DYING_TRACKED,
                    "%s is still tracked by the collector at a moment of its destructor when a collection "
                    "could start, and destroy it twice",
                    gs_type_name(object));
        }
        return generation;
    }
    return GS_NO_COLLECTION;
}

/* The last base before `object`, which tells the binding library that made the type. */
static const char *root_type_name(PyObject *object) {
    PyObject *type = gs_type_of(object);
    for (PyObject *base;
         (base = GS_FIELD(type, type_base, PyObject *)) && GS_FIELD(base, type_base, PyObject *);)
        type = base;
    return GS_FIELD(type, type_name, const char *);
}

static void watch_dealloc(PyObject *object) {
    destructor original = NULL;
    for (PyObject *type = gs_type_of(object); !original; type = GS_FIELD(type, type_base, PyObject *))
        for (size_t i = 0; i < MAX_DYING; i++)
            if (dying[i].slot == &GS_FIELD(type, type_dealloc, destructor))
                original = dying[i].original;
    for (size_t i = 0; i < dying_count; i++) {
        if (dying[i].object != object || !dying[i].slot || !gs_self || !gs_python_of(gs_self)->collecting)
            continue;
        struct gs_failure_record *failure = gs_failure_begin(GS_FAIL_DOUBLE_DEALLOC);
        failure->subject = gs_log_text(gs_type_name(object));
        failure->message = gs_log_text(root_type_name(object));
        failure->address = (uintptr_t)object;
        failure->other_thread = dying[i].thread;
        failure->other_stack = dying[i].stack;
        gs_fail(NULL);
    }
    original(object);
}

/* Replaces the tp_dealloc of the nearest base that is not a Python class. A Python class must keep its own,
 * because subtype_dealloc() finds the base's destructor by comparing each with its own address. */
static void take_over(struct dying *entry) {
    PyObject *type = gs_type_of(entry->object);
    while (GS_FIELD(type, type_dealloc, void *) == py.subtype_dealloc)
        type = GS_FIELD(type, type_base, PyObject *);
    destructor *slot = &GS_FIELD(type, type_dealloc, destructor);
    entry->original = *slot;
    for (size_t i = 0; i < MAX_DYING; i++)
        if (dying[i].slot == slot && &dying[i] != entry)
            entry->original = dying[i].original;
    entry->slot = slot;
    *slot = watch_dealloc;
}

static void collection_starts(struct gs_thread *self, int oldest) {
    if (py.layout->free_threaded || !gs.running)
        return;
    uint64_t visited_before = visited;
    for (int generation = 0; generation <= oldest; generation++) {
        void *cursor = NULL;
        for (PyObject *object; (object = next_dying(generation, &cursor));) {
            /* If there is no other thread, the calling thread must be the one that is destroying the
             * object. */
            struct dying *entry = note(gs_thread_count == 1 ? self : NULL, object);
            if (!entry->slot)
                take_over(entry);
        }
    }
    visited = visited_before;
}

static void collection_stops(void) {
    for (size_t i = 0; i < MAX_DYING; i++) {
        if (dying[i].slot)
            *dying[i].slot = dying[i].original;
        dying[i].slot = NULL;
    }
}

static void frees(const void *block) {
    for (size_t i = 0; i < dying_count; i++)
        if ((uintptr_t)dying[i].object - (uintptr_t)block <= LARGEST_PREHEADER)
            dying[i].object = NULL;
    while (dying_count && !dying[dying_count - 1].object && !dying[dying_count - 1].slot)
        dying_count--;
}

const struct gs_detector gs_detector_dying = {
    .frees = frees, .collection_starts = collection_starts, .collection_stops = collection_stops};

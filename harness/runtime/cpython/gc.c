/* Control of the collector. We never call it. We raise its count of young containers, as a different past
 * could have, and CPython then collects at the next place where it really would. */
#include "runtime/cpython/api.h"
#include "runtime/sched/decide.h"

#include <string.h>

#define RAISED (1 << 24)         /* a count so high that no number of frees brings it under a threshold */
#define AS_GOOD_AS_OFF (1 << 19) /* a threshold that a program sets so that it is never reached */
#define MOST_WITHHELD 4000       /* containers; more garbage than that would make runs slow */
#define MOST_FULL_COLLECTIONS 3  /* a free-threaded build has no cheaper kind */
#define GC_SCHEDULED_BIT 16      /* _PY_GC_SCHEDULED_BIT */

static int withheld, forced;
static int saved_threshold = -1;    /* the middle generation's, while a forced collection needs it to be 0 */
static PyObject *program_callbacks; /* the list that the program sees as gc.callbacks */

void *gs_gc_list(int generation) {
    return gs_state_owner() + (generation ? py.layout->gc_old + (generation - 1) * py.layout->generation_size
                                          : py.layout->gc_young);
}

int *gs_gc_threshold(int generation) {
    return &GS_FIELD(gs_gc_list(generation), generation_threshold, int);
}

int *gs_gc_count(int generation) {
    return &GS_FIELD(gs_gc_list(generation), generation_count, int);
}

bool gs_gc_is_on(void) {
    return GS_FIELD(gs_state_owner(), gc_enabled, int) && *gs_gc_threshold(0) > 0 &&
           *gs_gc_threshold(0) < AS_GOOD_AS_OFF && gs.phase < GS_PHASE_FINALIZE;
}

bool gs_gc_starts_in_allocations(void) {
    return py.version < GS_PYTHON(12);
}

static void force(struct gs_thread *self, int generation) {
    forced++;
    *gs_gc_count(0) = RAISED;
    if (py.free_threaded) {
        /* From 3.14 the collector also asks whether memory has grown, unless this threshold is 0. */
        if (py.version >= GS_PYTHON(14) && saved_threshold < 0) {
            saved_threshold = *gs_gc_threshold(1);
            *gs_gc_threshold(1) = 0;
        }
        /* Threads look at the count only once for each batch of containers, so we schedule it for them. */
        if (gs_python_of(self)->state)
            __atomic_fetch_or(&GS_FIELD(gs_python_of(self)->state, state_breaker, uintptr_t),
                              GC_SCHEDULED_BIT, __ATOMIC_RELAXED);
    } else if (generation > 0 && !py.layout->incremental) {
        *gs_gc_count(generation) = *gs_gc_threshold(generation) + 1;
        if (generation == 2)
            GS_FIELD(gs_state_owner(), gc_pending, ssize_t) += RAISED;
    }
}

static void restore_threshold(void) {
    if (saved_threshold >= 0)
        *gs_gc_threshold(1) = saved_threshold;
    saved_threshold = -1;
}

static bool is_raised(void) {
    return *gs_gc_count(0) >= RAISED / 2;
}

void gs_gc_withdraw(void) {
    if (!forced || !is_raised() || gs.settings.revision < 2)
        return;
    restore_threshold();
    /* From 3.12 the collection may be scheduled already. It then finds no generation that is due. */
    for (int generation = 0; generation < (py.free_threaded || py.layout->incremental ? 1 : 3); generation++)
        if (*gs_gc_count(generation) > *gs_gc_threshold(generation))
            *gs_gc_count(generation) = *gs_gc_threshold(generation);
}

static enum gs_chance chance_of_collection(bool may_be_container, bool count_is_known) {
    /* --gc-threshold stands for a different threshold, not for a different past. */
    if (count_is_known && !gs.plan.gc_threshold)
        return GS_NO_CHANCE;
    return may_be_container ? GS_GOOD_CHANCE : py.free_threaded ? GS_NO_CHANCE : GS_SLIGHT_CHANCE;
}

/* Puts off a collection that is due, so that the garbage is still there for the first forced one. A program
 * that knows the count, or has chosen the threshold, may rely on the collection. */
static void withhold(bool count_is_known) {
    int *young = gs_gc_count(0);
    if (forced || withheld >= MOST_WITHHELD || *young < *gs_gc_threshold(0) || !gs_gc_is_on())
        return;
    if (gs.settings.revision >= 2 && (count_is_known || gs_gc_threshold_was_set()))
        return;
    withheld += *young;
    *young = 0;
}

void gs_gc_on_allocation(struct gs_thread *self, size_t size) {
    /* Allocations inside a collection are not counted, so that shrinking can remove a collection and leave
     * the counts of all later ones as they were. */
    if (GS_FIELD(gs_state_owner(), gc_collecting, int)) {
        gs_sched.repeats = 0;
        return;
    }
    bool may_be_container = gs_may_be_container(size);
    bool count_is_known = gs_gc_count_is_known(self, may_be_container);
    bool asks = gs_mode->count_allocation(self, chance_of_collection(may_be_container, count_is_known));
    /* A thread that allocates is not spinning. On a free-threaded build, though, our own ticks allocate. */
    if (!py.free_threaded)
        gs_sched.repeats = 0;
    if (gs.plan.withhold)
        withhold(count_is_known);
    if (!asks || is_raised() || (py.free_threaded && forced >= MOST_FULL_COLLECTIONS))
        return;
    gs_python_locate(self);
    if (!gs_gc_is_on())
        return;
    int generation = gs_mode->decide_collection(self, size, *gs_gc_count(0) + withheld * !forced,
                                                gs_python_hooks.look_for_dying(self, false));
    if (generation != GS_NO_COLLECTION)
        force(self, generation);
}

static void observe_collection(struct gs_thread *self, PyObject *arguments) {
    bool starts = strcmp(py.PyUnicode_AsUTF8(py.PyTuple_GetItem(arguments, 0)), "start") == 0;
    int generation =
        (int)py.PyLong_AsLong(py.PyDict_GetItemString(py.PyTuple_GetItem(arguments, 1), "generation"));
    gs_python_of(self)->collecting = starts;
    if (py.free_threaded) /* The other threads stand still for most of a collection. */
        GS_TELL_OBSERVER(mark, GS_ACCESS_EXCLUSIVE, NULL, starts);
    if (starts) {
        restore_threshold();
        gs_gc_forget_count();
    }
    if (gs.settings.trace)
        gs_trace(self, starts ? GS_MARK_GC_START : GS_MARK_GC_STOP, NULL, generation);
    if (starts)
        gs_python_hooks.collection_starts(self, py.layout->incremental && generation < 2 ? 0 : generation);
    else
        gs_python_hooks.collection_stops();
}

/* A callback may change the list, so its length is read anew each time, as CPython does. */
static void call_program_callbacks(PyObject *arguments) {
    for (ssize_t i = 0; program_callbacks && i < py.PyList_Size(program_callbacks); i++) {
        PyObject *callback = py.PyList_GetItem(program_callbacks, i);
        py.Py_IncRef(callback);
        PyObject *result = callback ? py.PyObject_CallObject(callback, arguments) : NULL;
        if (!result)
            py.PyErr_WriteUnraisable(callback);
        py.Py_DecRef(result);
        py.Py_DecRef(callback);
    }
}

PyObject *gs_gc_callback(PyObject *module, PyObject *arguments, void *unused, void *unused_too) {
    (void)module, (void)unused, (void)unused_too;
    struct gs_thread *self = gs_known();
    if (self)
        observe_collection(self, arguments);
    call_program_callbacks(arguments);
    return gs_none();
}

/* The collector keeps the list that holds our callback, and the program gets a new one as gc.callbacks. So
 * it neither sees ours nor can remove it. */
void gs_gc_attach(void) {
    program_callbacks = NULL;
    py.Py_DecRef(gs_execute("import gc, _gilstress\ngc.callbacks.append(_gilstress.on_collection)"));
    gs_set_busy(gs_self, true); /* In a child process, these allocations would count as the run's. */
    program_callbacks = py.PyList_New(0);
    py.PyObject_SetAttrString(gs_loaded_module("gc"), "callbacks", program_callbacks);
    gs_set_busy(gs_self, false);
}

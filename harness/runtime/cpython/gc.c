/* Control of the collector. We never call it. We raise its count of young containers, as a different past
 * could have, and CPython then collects at the next place where it really would. */
#include "runtime/cpython/api.h"
#include "runtime/sched/decide.h"

#include <string.h>

#define RAISED (1 << 24)
#define AS_GOOD_AS_OFF (1 << 19) /* a threshold that a program sets so that it is never reached */
#define MOST_WITHHELD 4000       /* containers */
#define MOST_FULL_COLLECTIONS 3  /* a free-threaded build has no cheaper kind */
#define GC_SCHEDULED_BIT 16
#define SMALLEST_CONTAINER \
    (py.free_threaded ? 0 : 40) /* bytes: two headers and a reference. Numbers are less. */

static int withheld, forced;
static int saved_threshold = -1;

void *gs_gc_list(int generation) {
    return gs_state_owner() + (generation ? py.layout->gc_old + (generation - 1) * py.layout->generation_size
                                          : py.layout->gc_young);
}

int *gs_gc_threshold(int generation) {
    return &GS_FIELD(gs_gc_list(generation), generation_threshold, int);
}

static int *count_of(int generation) {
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
    *count_of(0) = RAISED;
    if (py.free_threaded) {
        /* Its threads count in batches, and 3.14 asks how memory has grown unless this threshold is 0. */
        if (py.version >= GS_PYTHON(14) && saved_threshold < 0) {
            saved_threshold = *gs_gc_threshold(1);
            *gs_gc_threshold(1) = 0;
        }
        if (self->python.state)
            __atomic_fetch_or(&GS_FIELD(self->python.state, state_breaker, uintptr_t), GC_SCHEDULED_BIT,
                              __ATOMIC_RELAXED);
    } else if (generation > 0 && !py.layout->incremental) {
        *count_of(generation) = *gs_gc_threshold(generation) + 1;
        if (generation == 2)
            GS_FIELD(gs_state_owner(), gc_pending, ssize_t) += RAISED;
    }
}

void gs_gc_on_allocation(struct gs_thread *self, size_t size) {
    /* What a collection allocates does not count, so taking one away leaves the later counts as they were. */
    if (GS_FIELD(gs_state_owner(), gc_collecting, int)) {
        gs_sched.repeats = 0;
        return;
    }
    bool asks =
        gs.settings.chaos ? gs_chaos_collects(self) : gs_count_allocation(self, size >= SMALLEST_CONTAINER);
    if (!py.free_threaded) /* there our own ticks allocate */
        gs_sched.repeats = 0;
    int *young = count_of(0);
    if (gs.plan.withhold && !forced && withheld < MOST_WITHHELD && *young >= *gs_gc_threshold(0) &&
        gs_gc_is_on()) {
        withheld += *young;
        *young = 0;
    }
    if (!asks || *young >= RAISED / 2 || (py.free_threaded && forced >= MOST_FULL_COLLECTIONS))
        return;
    gs_python_locate(self);
    if (!gs_gc_is_on())
        return;
    int generation = 0;
    if (!gs.settings.chaos)
        generation =
            gs_decide_collection(self, size, *young + withheld * !forced, gs_look_for_dying(self, false));
    if (generation != GS_NO_COLLECTION)
        force(self, generation);
}

PyObject *gs_gc_callback(PyObject *module, PyObject *arguments, void *unused, void *unused_too) {
    (void)module, (void)unused, (void)unused_too;
    struct gs_thread *self = gs_known();
    if (!self)
        return gs_none();
    bool starts = strcmp(py.PyUnicode_AsUTF8(py.PyTuple_GetItem(arguments, 0)), "start") == 0;
    int generation =
        (int)py.PyLong_AsLong(py.PyDict_GetItemString(py.PyTuple_GetItem(arguments, 1), "generation"));
    self->python.collecting = starts;
    if (saved_threshold >= 0 && starts) {
        *gs_gc_threshold(1) = saved_threshold;
        saved_threshold = -1;
    }
    if (gs.settings.trace)
        gs_trace(self, starts ? GS_MARK_GC_START : GS_MARK_GC_STOP, NULL, generation);
    if (starts)
        gs_dying_collection_starts(self, py.layout->incremental && generation < 2 ? 0 : generation);
    else
        gs_dying_collection_stops();
    return gs_none();
}

void gs_gc_attach(void) {
    py.Py_DecRef(gs_execute("import gc, _gilstress\ngc.callbacks.append(_gilstress.on_collection)"));
}

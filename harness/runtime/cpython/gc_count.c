/* What the program can know about the collector's count of young containers.
 *
 * We force a collection by pretending that a different past has left a higher count. That is fair only
 * while the program cannot know better, and three things tell it:
 *
 *   - After gc.collect() the count is 0 in every past.
 *   - So it is after gc.freeze(), except on a free-threaded build.
 *   - After gc.set_threshold() it is at most the old threshold.
 *
 * From then on `slack` is how much higher than the true count another past could have made it. Other threads
 * add each container that they allocate, since in another schedule they might not have freed it yet. What
 * they have not allocated so far adds nothing: the search finds the schedules in which they run ahead. The
 * count is unknown again once it could have reached the threshold, or the collector has run by itself. */
#include "runtime/cpython/api.h"

static gs_builtin *collect, *freeze, *set_threshold, *get_count;
static bool known, threshold_was_set;
static int slack, last_count;
static uint32_t knowing_thread, last_thread;

static void learn(int new_slack) {
    known = gs_self != NULL;
    slack = new_slack > 0 ? new_slack : 0;
    last_count = *gs_gc_count(0);
    last_thread = knowing_thread = gs_self ? gs_self->id : 0;
}

void gs_gc_forget_count(void) {
    known = false;
}

/* CPython counts a container just after allocating it, so a rise belongs to the previous allocation. A
 * free-threaded build counts in batches, but there we know which allocations are containers. */
bool gs_gc_count_is_known(const struct gs_thread *self, bool may_be_container) {
    if (!known)
        return false;
    int count = *gs_gc_count(0);
    if (py.free_threaded)
        slack += may_be_container && self->id != knowing_thread;
    else if (count > last_count && last_thread != knowing_thread)
        slack += count - last_count;
    last_count = count;
    last_thread = self->id;
    /* With no slack, the collection that is about to be due must start at just its own moment. */
    if ((slack || py.free_threaded) && count >= *gs_gc_threshold(0) - slack)
        known = false;
    return known;
}

bool gs_gc_threshold_was_set(void) {
    return threshold_was_set;
}

static PyObject *on_collect(PyObject *module, PyObject *a, void *b, void *c) {
    /* During another collection the call does nothing. */
    bool collects = !GS_FIELD(gs_state_owner(), gc_collecting, int);
    if (collects)
        gs_gc_withdraw();
    PyObject *result = collect(module, a, b, c);
    if (result && collects)
        learn(0);
    return result;
}

static PyObject *on_freeze(PyObject *module, PyObject *a, void *b, void *c) {
    gs_gc_withdraw();
    PyObject *result = freeze(module, a, b, c);
    if (result && !py.free_threaded)
        learn(0);
    return result;
}

static PyObject *on_set_threshold(PyObject *module, PyObject *a, void *b, void *c) {
    gs_gc_withdraw();
    /* A collector that was off may have let the count grow without bound. */
    bool bounded = !known && gs_gc_is_on();
    int old_threshold = *gs_gc_threshold(0);
    PyObject *result = set_threshold(module, a, b, c);
    threshold_was_set |= result != NULL;
    if (result && bounded)
        learn(old_threshold - *gs_gc_count(0));
    return result;
}

static PyObject *on_get_count(PyObject *module, PyObject *a, void *b, void *c) {
    gs_gc_withdraw();
    return get_count(module, a, b, c);
}

void gs_gc_count_attach(void) {
    known = threshold_was_set = false;
    if (collect)
        return;
    PyObject *gc = gs_loaded_module("gc");
    collect = gs_replace_builtin(gs_peek(gc, "collect"), on_collect);
    freeze = gs_replace_builtin(gs_peek(gc, "freeze"), on_freeze);
    set_threshold = gs_replace_builtin(gs_peek(gc, "set_threshold"), on_set_threshold);
    get_count = gs_replace_builtin(gs_peek(gc, "get_count"), on_get_count);
}

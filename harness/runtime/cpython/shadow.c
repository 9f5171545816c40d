/* A shadowed run (see struct gs_shadow) gets an event before each instruction of Python code: from a trace
 * function up to 3.11, and from sys.monitoring after that. Here the instructions are counted, and preempted
 * where an override says so. While uses are wanted, each event also goes to gilstress.shadow. That is Python
 * code, which runs as a part of the runtime: it passes no point and starts no collection. */
#include "runtime/cpython/api.h"
#include "runtime/sched/decide.h"

#include <string.h>

/* The numbers of a trace function's events, which the C API has fixed. SKIPS is ours: it stands for the first
 * event of a frame that is not followed. */
enum event { SKIPS = -1, ENTERS = 0, RAISES = 1, RETURNS = 3, STEPS = 7 };

/* After a preemption, a thread's uses at one site are logged this often. A loop soon says nothing new. */
#define MOST_VISITS 24
/* A survey logs this many at each site for one thread, and for all threads together. */
#define SURVEYED_VISITS 2
#define SURVEYED_IN_ALL 8
#define VISIT_SLOTS 65536
#define MOST_EVENTS 400000  /* that go to Python in one run, at some microseconds each */
#define FRAME_SLOTS 1021    /* a prime, so that aligned addresses spread out */
#define REQUEST_BITS 0xffUL /* _PY_EVAL_EVENTS_MASK */

static PyObject *follow, *yes;
static uint8_t visits[VISIT_SLOTS];
static unsigned events_followed;
static bool has_begun, is_brief;
/* A tick has the site of the instruction before it, and so has the point that stands in for a tick. */
static struct previous {
    uint32_t site, context_site;
    uint32_t visits; /* that the profile has for a tick before that instruction */
    bool was_followed;
} previous_in_frame[FRAME_SLOTS];
static GS_THREAD_LOCAL bool has_skipped;

/* From 3.13 on, each thread has a word with the requests that it must serve at its next check. */
static uintptr_t *requests_of_this_thread(void) {
    static uintptr_t none;
    void *state = py.version >= GS_PYTHON(13) ? py.PyGILState_GetThisThreadState() : NULL;
    return state ? &GS_FIELD(state, state_breaker, uintptr_t) : &none;
}

/* Runs our own Python code. The collector's count is put back, as the program's collections depend on it. The
 * requests are kept for the program's own next check. If we served one to stop the world, we would wait, with
 * the turn, for a thread that cannot run. */
static void aside(struct gs_thread *self, void (*work)(PyObject *, int, PyObject *), PyObject *frame,
                  int event, PyObject *value) {
    int *enabled = &GS_FIELD(gs_state_owner(), gc_enabled, int), was_enabled = *enabled;
    int young = *gs_gc_count(0);
    bool was_busy = gs_set_busy(self, true);
    *enabled = false;
    gs_gil_allow_ticks(false);
    uintptr_t *requests = requests_of_this_thread();
    uintptr_t pending = __atomic_fetch_and(requests, ~REQUEST_BITS, __ATOMIC_RELAXED) & REQUEST_BITS;
    work(frame, event, value);
    py.PyErr_Clear();
    __atomic_fetch_or(requests, pending, __ATOMIC_RELAXED);
    gs_gil_allow_ticks(true);
    *enabled = was_enabled;
    *gs_gc_count(0) = young;
    gs_set_busy(self, was_busy);
}

static void pass_on(PyObject *frame, int event, PyObject *value) {
    py.Py_DecRef(py.PyObject_CallFunction(follow, "OiOi", frame ? frame : py.PyEval_GetFrame(), event,
                                          value ? value : py.none, has_skipped));
}

static void pass_point(struct gs_thread *self, uint32_t site) {
    gs_python_of(self)->at_bytecode = true;
    self->site = site;
    if (gs_python_of(self)->holds_gil)
        py.PyEval_RestoreThread(py.PyEval_SaveThread());
    else
        gs_point(self, GS_EV_BYTECODE, NULL, NULL);
    gs_python_of(self)->at_bytecode = false;
}

/* Tracing takes some of 3.11's ticks away, so the profile has to say where an ordinary run has one. Of two in
 * a row, the one with more visits belongs to the form that the call has once it is specialised. */
static void note_spot(const struct gs_thread *self, struct previous *previous) {
    static GS_THREAD_LOCAL uint64_t ticks;
    uint32_t spot = gs_place_of(previous->site + GS_EV_TICK, 0) ^ previous->context_site >> 1;
    uint32_t visits_there = py.free_threaded ? 0 : gs_profile_visits(spot);
    if (visits_there && visits_there >= previous->visits)
        gs_uses_pass_spot(spot);
    else if (!visits_there && ticks != self->counts[GS_EV_TICK])
        gs_uses_pass_spot(self->spot);
    previous->visits = visits_there;
    ticks = self->counts[GS_EV_TICK];
}

static bool is_surveyed(const struct gs_thread *self, uint32_t site, enum event event) {
    static uint8_t visits_in_all[VISIT_SLOTS];
    /* The first instructions of a function are counted for each caller, as its spots are. */
    uint32_t key = site + event + self->context_site;
    uint8_t *own = &visits[gs_mix(key, self->id) % VISIT_SLOTS], *all = &visits_in_all[key % VISIT_SLOTS];
    if (gs_thread_count == 1 || !follow || *own >= SURVEYED_VISITS || *all >= SURVEYED_IN_ALL)
        return false;
    ++*own, ++*all;
    return true;
}

static bool is_followed(const struct gs_thread *self, uint32_t site, enum event event) {
    if (gs.plan.shadow.is_survey)
        return is_surveyed(self, site, event);
    if (gs_uses_log_overrides() && has_begun) {
        is_brief = true;
        memset(visits, 0, sizeof visits);
    }
    if (self->id == gs.plan.shadow.thread) {
        has_begun |= self->counts[GS_EV_BYTECODE] >= gs.plan.shadow.from;
        is_brief |= gs.plan.shadow.brief_from && self->counts[GS_EV_BYTECODE] >= gs.plan.shadow.brief_from;
    }
    if (!has_begun || !follow || events_followed >= MOST_EVENTS)
        return false;
    gs_uses_log_locks(self);
    uint8_t *count = &visits[gs_mix(site + event, self->id) % VISIT_SLOTS];
    if (*count >= MOST_VISITS)
        return false;
    *count += is_brief;
    events_followed++;
    return true;
}

static void on_event(PyObject *frame, enum event event, PyObject *value) {
    struct gs_thread *self = gs.is_child || py.is_finalizing() ? NULL : gs_controlled();
    if (!self)
        return;
    gs_python_locate(self);
    uint32_t site = self->site;
    struct previous *previous =
        &previous_in_frame[(uintptr_t)gs_top_frame(gs_python_of(self)->state) % FRAME_SLOTS];
    if (gs.plan.shadow.is_survey && event == STEPS)
        note_spot(self, previous);
    if (event == STEPS && gs_contended() && gs_may_be_given(self, GS_EV_BYTECODE, previous->site))
        pass_point(self, previous->site);
    else
        self->counts[GS_EV_BYTECODE] += event == STEPS;
    previous->site = site;
    previous->context_site = self->context_site;
    bool is_wanted = is_followed(self, site, event);
    if (is_wanted || previous->was_followed)
        aside(self, pass_on, frame, is_wanted ? event : SKIPS, value);
    previous->was_followed = is_wanted && event != RETURNS;
    has_skipped = !is_wanted;
}

static int trace(PyObject *unused, PyObject *frame, int event, PyObject *value) {
    (void)unused;
    if (event == ENTERS)
        py.PyObject_SetAttrString(frame, "f_trace_opcodes", yes);
    if (event == ENTERS || event == RAISES || event == RETURNS || event == STEPS)
        on_event(frame, event, value);
    return 0;
}

/* A callback of sys.monitoring, whose `self` is the number of its event. */
static PyObject *monitor(PyObject *number, PyObject *arguments, void *count, void *unused) {
    (void)unused;
    on_event(NULL, py.PyLong_AsLong(number), (uintptr_t)count > 2 ? ((PyObject **)arguments)[2] : NULL);
    return gs_none();
}

static PyObject *run_thread(PyObject *target, PyObject *arguments, void *keywords, void *unused) {
    (void)unused;
    py.PyEval_SetTrace(trace, NULL);
    return py.PyObject_Call(target, arguments, keywords);
}

PyObject *gs_shadow_new_thread(PyObject *arguments) {
    static PyMethodDef definition = {"run", run_thread, METH_VARARGS | METH_KEYWORDS, NULL};
    if (!yes || py.version >= GS_PYTHON(12) || py.PyTuple_Size(arguments) != 2) {
        py.Py_IncRef(arguments);
        return arguments;
    }
    bool was_busy = gs_set_busy(gs_self, true);
    arguments =
        py.Py_BuildValue("NO", py.PyCFunction_NewEx(&definition, py.PyTuple_GetItem(arguments, 0), NULL),
                         py.PyTuple_GetItem(arguments, 1));
    gs_set_busy(gs_self, was_busy);
    return arguments;
}

static void start_monitoring(void) {
    enum { TOOL = 3 }; /* PEP 669 gives it to nobody, and monitoring.c prefers another. */
    static PyMethodDef definition = {"monitor", monitor, METH_FASTCALL, NULL};
    static const struct {
        const char *name;
        enum event event;
    } events[] = {{"PY_START", ENTERS},   {"PY_RESUME", ENTERS}, {"RAISE", RAISES},
                  {"PY_RETURN", RETURNS}, {"PY_YIELD", RETURNS}, {"INSTRUCTION", STEPS}};
    PyObject *monitoring = gs_peek(gs_loaded_module("sys"), "monitoring");
    long all = 0;
    if (!py.PyObject_CallMethod(monitoring, "use_tool_id", "is", TOOL, "gilstress"))
        return;
    for (size_t i = 0; i < GS_LENGTH(events); i++) {
        long bit = py.PyLong_AsLong(gs_attribute(gs_peek(monitoring, "events"), events[i].name));
        PyObject *callback = py.PyCFunction_NewEx(&definition, py.PyLong_FromLong(events[i].event), NULL);
        py.PyObject_CallMethod(monitoring, "register_callback", "ilN", TOOL, bit, callback);
        all |= bit;
    }
    py.PyObject_CallMethod(monitoring, "set_events", "il", TOOL, all);
}

static void start(PyObject *frame, int event, PyObject *value) {
    (void)event, (void)value;
    yes = py.PyBool_FromLong(true);
    follow = gs.plan.shadow.thread || gs.plan.shadow.is_survey ? gs_uses_load() : NULL;
    if (py.version >= GS_PYTHON(12)) {
        start_monitoring();
        return;
    }
    for (frame = py.PyEval_GetFrame(); frame && frame != py.none; frame = gs_peek(frame, "f_back"))
        py.PyObject_SetAttrString(frame, "f_trace_opcodes", yes);
    py.PyEval_SetTrace(trace, NULL);
}

/* Without a GIL, a change to sys.monitoring waits for the other threads, which cannot run just now. */
void gs_shadow_begin_run(void) {
    if (gs.plan.shadow.is_on && !gs.is_child && gs_takes_turns() && py.PyGILState_GetThisThreadState() &&
        (py.free_threaded ? gs_thread_count == 1 : gs_python_of(gs_self)->holds_gil))
        aside(gs_self, start, NULL, 0, NULL);
}

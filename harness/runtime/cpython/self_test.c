/* A row of the table is used only after the running interpreter has agreed with it. The fields that differ
 * between the releases of one minor version are all among those checked here. */
#include "runtime/cpython/api.h"

static const struct gs_layout layouts[] = {
#include "runtime/cpython/layouts.inc"
};

struct facts {
    long thresholds[2], enabled, interval;
    bool agreed;
};

static long number(PyObject *names, const char *name) {
    return py.PyLong_AsLong(py.PyDict_GetItemString(names, name));
}

static bool gil_agrees(const struct facts *facts) {
    const char *gil = gs_gil_state();
    if (GS_FIELD(gil, gil_interval, long) != facts->interval)
        return false;
    return py.free_threaded || (GS_FIELD(gil, gil_locked, int) == 1 &&
                                GS_FIELD(gil, gil_last_holder, void *) == py.PyGILState_GetThisThreadState());
}

static bool collector_agrees(const struct facts *facts) {
    if (*gs_gc_threshold(0) != facts->thresholds[0] || *gs_gc_threshold(1) != facts->thresholds[1] ||
        GS_FIELD(gs_state_owner(), gc_enabled, int) != facts->enabled)
        return false;
    void *list = gs_gc_list(0);
    return py.free_threaded || (((const uintptr_t *)gs_gc_next(list))[1] & ~(uintptr_t)3) == (uintptr_t)list;
}

static bool frames_agree(void) {
    PyObject *code = gs_outermost_code();
    char name[8];
    return code && gs_type_of(code) == py.code_type &&
           gs_append_str(name, 0, sizeof name, GS_FIELD(code, code_name, PyObject *)) > 0;
}

static void compare(void *data) {
    struct facts *facts = data;
    facts->agreed = gil_agrees(facts) && collector_agrees(facts) && frames_agree();
}

static bool is_candidate(const struct gs_layout *row) {
    return row->version >> 16 == py.version >> 16 && row->free_threaded == py.free_threaded;
}

void gs_choose_layout(void) {
    PyObject *names = gs_execute("import gc, sys\n"
                                 "young, old = gc.get_threshold()[:2]\n"
                                 "enabled = gc.isenabled()\n"
                                 "interval = round(sys.getswitchinterval() * 1e6)\n"
                                 "plain_class = type('Plain', (), {})\n");
    if (!names)
        gs_refuse(125, "Python %s does not run a line of plain code", gs.channel->python_version);
    struct facts facts = {{number(names, "young"), number(names, "old")},
                          number(names, "enabled"),
                          number(names, "interval"),
                          false};
    /* First the rows up to this release, newest first; then later ones, which a distributor may backport. */
    for (int later = 0; later < 2; later++)
        for (size_t i = GS_LENGTH(layouts); i--;) {
            py.layout = &layouts[i];
            if (is_candidate(py.layout) && (py.layout->version > py.version) == later &&
                gs_try(compare, &facts) && facts.agreed) {
                py.subtype_dealloc =
                    GS_FIELD(py.PyDict_GetItemString(names, "plain_class"), type_dealloc, void *);
                py.Py_DecRef(names);
                return;
            }
        }
    py.layout = NULL;
    gs_refuse(125,
              "Python %s keeps its GIL, collector or frames where this gilstress does not expect them; "
              "ci/layouts adds an interpreter to the table",
              gs.channel->python_version);
}

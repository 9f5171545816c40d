/* A row of the table is used only after the running interpreter has agreed with it. There is one check for
 * each of GS_VERIFIED_FIELDS, which include all the fields that differ within a minor version. */
#include "runtime/cpython/api.h"

static const struct gs_layout layouts[] = {
#ifdef __aarch64__
#include "runtime/cpython/aarch64/layouts.inc"
#else
#include "runtime/cpython/x86_64/layouts.inc"
#endif
};

/* What the interpreter says about itself. Only the incremental collector forgets a third threshold. */
static const char questions[] = "import gc, sys\n"
                                "young, old, oldest = gc.get_threshold()\n"
                                "gc.set_threshold(young, old, 1)\n"
                                "incremental = gc.get_threshold()[2] == 0\n"
                                "gc.set_threshold(young, old, oldest)\n"
                                "enabled = gc.isenabled()\n"
                                "interval = round(sys.getswitchinterval() * 1e6)\n"
                                "plain_class = type('Plain', (), {})\n";
static PyObject *answers;

static long answer(const char *name) {
    return py.PyLong_AsLong(py.PyDict_GetItemString(answers, name));
}

static bool verify_object_type(void) {
    return gs_type_of(py.code_type) == py.type_type;
}

static bool verify_gil_interval(void) {
    return GS_FIELD(gs_gil_state(), gil_interval, long) == answer("interval");
}

static bool verify_gil_locked(void) {
    return py.free_threaded || GS_FIELD(gs_gil_state(), gil_locked, int) == 1;
}

static bool verify_gil_last_holder(void) {
    return py.free_threaded ||
           GS_FIELD(gs_gil_state(), gil_last_holder, void *) == py.PyGILState_GetThisThreadState();
}

static bool verify_gc_enabled(void) {
    return GS_FIELD(gs_state_owner(), gc_enabled, int) == answer("enabled");
}

/* A generation is a circular list, so its first member points back to it. */
static bool verify_gc_young(void) {
    void *list = gs_gc_list(0);
    return *gs_gc_threshold(0) == answer("young") &&
           (py.free_threaded || gs_gc_next((void **)gs_gc_next(list) + 1) == list);
}

static bool verify_gc_old(void) {
    return *gs_gc_threshold(1) == answer("old");
}

static bool verify_code_name(void) {
    PyObject *code = gs_outermost_code();
    char name[8];
    return code && gs_type_of(code) == py.code_type &&
           gs_append_str(name, 0, sizeof name, GS_FIELD(code, code_name, PyObject *)) > 0;
}

static bool verify_incremental(void) {
    return py.layout->incremental == (!py.free_threaded && answer("incremental"));
}

/* The field counts the survivors of the middle generation, so collecting that generation raises it. */
static bool verify_gc_pending(void) {
    if (py.layout->gc_pending < 0)
        return py.free_threaded || py.layout->incremental;
    if (gs.settings.revision < 2)
        return true; /* An old replay must not meet a collection that its run did not have. */
    ssize_t before = GS_FIELD(gs_state_owner(), gc_pending, volatile ssize_t);
    py.Py_DecRef(gs_execute("import gc\nsurvivor = [gc]\ngc.collect(1)"));
    return GS_FIELD(gs_state_owner(), gc_pending, volatile ssize_t) > before;
}

static void verify_all(void *agreed) {
#define X(field) &&verify_##field()
    *(bool *)agreed = true GS_VERIFIED_FIELDS(X);
#undef X
}

static bool fits(const struct gs_layout *row) {
    bool agreed = false;
    py.layout = row;
    return row->version >> 16 == py.version >> 16 && row->free_threaded == py.free_threaded &&
           gs_try(verify_all, &agreed) && agreed;
}

void gs_choose_layout(void) {
    if (!(answers = gs_execute(questions)))
        gs_refuse(125, "Python %s does not run a line of plain code", gs.channel->python_version);
    /* The rows up to this release come first, newest first. A distributor may have backported a later one. */
    for (int later = 0; later < 2; later++)
        for (size_t i = GS_LENGTH(layouts); i--;)
            if ((layouts[i].version > py.version) == later && fits(&layouts[i])) {
                py.subtype_dealloc =
                    GS_FIELD(py.PyDict_GetItemString(answers, "plain_class"), type_dealloc, void *);
                py.Py_DecRef(answers);
                return;
            }
    py.layout = NULL;
    gs_refuse(125,
              "Python %s keeps its GIL, collector or frames where this gilstress does not expect them; "
              "ci/layouts adds an interpreter to the table",
              gs.channel->python_version);
}

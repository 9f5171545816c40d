/* Joins an interpreter that somebody else starts. At each point we look whether it is up; then a pending
 * call gives us a moment on its main thread, with the GIL, at which any Python code may run. */
#include "runtime/cpython/api.h"

#include <string.h>

static bool collection_is_safe = true;

static void preload(void) {
    char names[sizeof gs.settings.preload], *rest = NULL;
    memcpy(names, gs.settings.preload, sizeof names);
    for (char *name = strtok_r(names, ",", &rest); name; name = strtok_r(NULL, ",", &rest))
        if (!py.PyImport_ImportModule(name)) {
            py.PyErr_Print();
            gs_refuse(125, "cannot import %s, which --preload names", name);
        }
}

/* The supervisor tells the program's own code from the standard library by this folder. */
static void publish_stdlib(void) {
    char folder[sizeof *gs.channel->stdlibs] = "";
    PyObject *file = gs_peek(gs_loaded_module("encodings"), "__file__");
    if (file && file != py.none)
        gs_append_str(folder, 0, sizeof folder, file);
    char *package = strstr(folder, "/encodings/__init__.");
    if (!package)
        return;
    package[1] = 0;
    for (size_t i = 0; i < GS_MAX_STDLIBS; i++)
        if (!*gs.channel->stdlibs[i] || strcmp(gs.channel->stdlibs[i], folder) == 0) {
            memcpy(gs.channel->stdlibs[i], folder, sizeof folder);
            return;
        }
}

static int take_snapshot(void *unused) {
    (void)unused;
    gs.settings.snapshot = GS_SNAPSHOT_WHEN_ASKED;
    collection_is_safe = true;
    if (!gs.running)
        preload();
    gs_python_hooks.snapshot();
    return 0;
}

/* The interpreter says that it is initialised before it has imported site, which completes sys.path. So the
 * snapshot waits for the first allocation that is made outside the import system. */
static void watch_for_program(void) {
    char file[32] = "";
    PyObject *code = gs_outermost_code();
    if (code)
        gs_append_str(file, 0, sizeof file, GS_FIELD(code, code_file, PyObject *));
    if (!code || strncmp(file, "<frozen importlib", 17) == 0)
        return;
    gs_allocation_watcher = NULL;
    py.Py_AddPendingCall(take_snapshot, NULL);
}

static void look_for_interpreter(struct gs_thread *self);

static void after_finalization(void) {
    gs_gil_stand_back();
    gs_set_phase(GS_PHASE_FINALIZE);
    gs_set_phase(GS_PHASE_EXIT);
    gs_heap_verify();
    gs_sched.locate = look_for_interpreter;
}

static int attach(void *unused) {
    (void)unused;
    struct gs_thread *self = gs_known();
    if (!self)
        return 0;
    py.interpreter = py.PyInterpreterState_Main();
    gs_choose_layout();
    py.attached = true;
    publish_stdlib();
    gs.phase = gs.running ? GS_PHASE_RUN : GS_PHASE_IMPORT;
    gs_sched.locate = gs_python_locate;
    gs_sched.hash_callers = gs_python_hash_callers;
    gs_sched.classify = gs_python_classify;
    gs_sched.origin_of = gs_python_origin_of;
    gs_gc_count_attach();
    gs_containers_attach();
    gs_extensions_attach();
    gs_gil_attach(self);
    gs_allocator_attach();
    gs_module_attach();
    gs_hooks_attach();
    gs_locks_attach();
    gs_globals_attach();
    gs_gc_attach();
    py.Py_AtExit(after_finalization);
    gs_monitoring_attach();
    if (gs.settings.snapshot == GS_SNAPSHOT_AUTOMATIC && !gs.running) {
        collection_is_safe = false;
        gs_allocation_watcher = watch_for_program;
    }
    return 0;
}

static void look_for_interpreter(struct gs_thread *self) {
    (void)self;
    if (py.Py_IsInitialized() && !py.is_finalizing() && py.Py_AddPendingCall(attach, NULL) == 0)
        gs_sched.locate = NULL;
}

void gs_python_on_new_condition(const void *caller) {
    if (!gs_python_found() && gs_python_find(caller))
        gs_python_prepare();
}

void gs_python_prepare(void) {
    if (gs_python_found())
        gs_sched.locate = look_for_interpreter;
}

/* Set-up's garbage goes now, and not in each run. Freezing it instead would keep its cycles alive through
 * the program's own gc.collect(). */
void gs_python_collect_garbage(struct gs_thread *self) {
    if (py.attached && collection_is_safe && (gs_python_of(self)->holds_gil || py.free_threaded))
        py.PyGC_Collect();
    gs_gc_forget_count();
}

void gs_python_begin_run(void) {
    gs_heap_begin_run();
    if (!py.attached)
        return;
    gs_gil_begin_run();
    gs_seeds_begin_run();
    gs_late_imports_start_here();
    gs_shadow_begin_run();
}

void gs_python_update_phase(void) {
    if (py.attached && gs.phase < GS_PHASE_FINALIZE && py.is_finalizing()) {
        gs_gil_stand_back();
        gs_set_phase(GS_PHASE_FINALIZE);
    }
}

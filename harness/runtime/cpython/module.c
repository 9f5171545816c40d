/* The module _gilstress, through which the gilstress package speaks to the runtime. It is private: the
 * package is its only caller, so arguments are not checked. */
#include "runtime/cpython/api.h"
#include "runtime/intercept/sockets.h"
#include "runtime/sched/decide.h"

#define FUNCTION(name)                                                                                  \
    static PyObject *name(__attribute__((unused)) PyObject *module,                                     \
                          __attribute__((unused)) PyObject *arguments, __attribute__((unused)) void *b, \
                          __attribute__((unused)) void *c)
#define ARGUMENT(index) py.PyTuple_GetItem(arguments, index)

static uint64_t next_count;

/* count_from(number): at the next call of snapshot() in this run, the caller's counts of events jump to the
 * number. So a series can tell what the counts would be if the snapshot had been taken at that call. */
FUNCTION(count_from) {
    next_count = py.PyLong_AsLong(ARGUMENT(0));
    return py.PyBool_FromLong(true);
}

/* snapshot(): whether this is a run, and not the template of a series that goes on to its next snapshot. */
FUNCTION(snapshot) {
    gs_refund_runner_depth();
    gs_python_hooks.snapshot();
    for (int event = 0; next_count && gs_known() && event < GS_EV_COUNT; event++)
        gs_self->counts[event] = next_count;
    next_count = 0;
    return py.PyBool_FromLong(gs.running);
}

static PyObject *deferred_snapshot;

/* defer(snapshot): whether the snapshot is to be taken at the first thread, by a call of that function. */
FUNCTION(defer) {
    struct gs_thread *self = gs_known();
    gs_refund_runner_depth();
    if (!self || gs.running)
        return py.PyBool_FromLong(false);
    py.Py_IncRef(deferred_snapshot = ARGUMENT(0));
    gs_late_imports_watch();
    if (gs.settings.late)
        gs_python_collect_garbage(self);
    return py.PyBool_FromLong(gs.settings.late);
}

void gs_module_before_thread(void) {
    PyObject *function = deferred_snapshot;
    deferred_snapshot = NULL;
    if (function && !gs.running) {
        py.Py_DecRef(py.PyObject_CallObject(function, NULL));
    } else if (function && gs.plan.calibrate && gs_known() && !gs_python_hooks.why_not_forkable()) {
        gs_reach_milestone(GS_AT_FIRST_THREAD);
        gs_late_imports_start_here(); /* After a heavy import, the supervisor moves the snapshot to here. */
    }
}

/* can_fork(): whether runs could be forks of a snapshot that is taken now. */
FUNCTION(can_fork) {
    return py.PyBool_FromLong(!gs_python_hooks.why_not_forkable());
}

/* refuse(status, message) */
FUNCTION(refuse) {
    const char *message = py.PyUnicode_AsUTF8(ARGUMENT(1));
    gs_refuse((int)py.PyLong_AsLong(ARGUMENT(0)), "%s", message ? message : "");
}

/* fail(exception): it was not caught, and has been printed. */
FUNCTION(fail) {
    gs_log_exception(ARGUMENT(0), gs_peek(ARGUMENT(0), "__traceback__"));
    gs_python_hooks.fail_and_unwind();
    return gs_none();
}

/* finalizes(daemons_remain): whether this run goes through Py_Finalize() and exit(). */
FUNCTION(finalizes) {
    bool finalizes = !gs.running || gs.is_child || !gs_self || gs.plan.finalize == GS_FINALIZE_ALWAYS ||
                     (gs.plan.finalize == GS_FINALIZE_IF_THREADS_REMAIN && py.PyObject_IsTrue(ARGUMENT(0)));
    gs_late_imports_report();
    if (finalizes)
        gs_hint_ending();
    return py.PyBool_FromLong(finalizes);
}

FUNCTION(is_child) {
    return py.PyBool_FromLong(gs.is_child || !gs_self);
}

/* exit_now(status) */
FUNCTION(exit_now) {
    gs_hint_ending();
    gs_reach_milestone(GS_AT_END);
    gs_heap_verify();
    gs_sockets_before_end();
    gs_exit_now((int)py.PyLong_AsLong(ARGUMENT(0)));
}

/* fuzz_operations(): those rules of the plan's input, one after another. */
FUNCTION(fuzz_operations) {
    struct gs_input operations = {0};
    for (uint32_t i = 0; i < gs.plan.input.count && i < GS_MAX_RULES; i++)
        if (gs.plan.input.rules[i].kind == GS_RULE_OPERATION)
            operations.rules[operations.count++] = gs.plan.input.rules[i];
    if (gs.plan.feeds_back)
        gs.channel->feedback.wants_operations = true;
    return py.PyBytes_FromStringAndSize((const char *)operations.rules,
                                        operations.count * sizeof(struct gs_rule));
}

FUNCTION(point) {
    struct gs_thread *self = gs_thread_count > 1 ? gs_controlled() : NULL;
    if (self)
        gs_point(self, GS_EV_TICK, NULL, NULL);
    return gs_none();
}

static PyMethodDef functions[] = {
    {"snapshot", snapshot, METH_VARARGS, NULL},
    {"defer", defer, METH_VARARGS, NULL},
    {"count_from", count_from, METH_VARARGS, NULL},
    {"can_fork", can_fork, METH_VARARGS, NULL},
    {"refuse", refuse, METH_VARARGS, NULL},
    {"fail", fail, METH_VARARGS, NULL},
    {"finalizes", finalizes, METH_VARARGS, NULL},
    {"exit_now", exit_now, METH_VARARGS, NULL},
    {"point", point, METH_FASTCALL, NULL},
    {"is_child", is_child, METH_VARARGS, NULL},
    {"on_collection", gs_gc_callback, METH_VARARGS, NULL},
    {"fuzz_operations", fuzz_operations, METH_VARARGS, NULL},
    {"data", gs_harness_data, METH_FASTCALL, NULL},
    {"branch", gs_harness_branch, METH_FASTCALL, NULL},
    {"compare", gs_harness_compare, METH_FASTCALL, NULL},
    {"match", gs_harness_match, METH_FASTCALL, NULL},
};

void gs_module_attach(void) {
    PyObject *module = py.PyImport_AddModule("_gilstress");
    for (size_t i = 0; i < GS_LENGTH(functions); i++) {
        PyObject *function = py.PyCFunction_NewEx(&functions[i], NULL, NULL);
        py.PyObject_SetAttrString(module, functions[i].name, function);
        py.Py_DecRef(function);
    }
}

/* A free-threaded build has no request to drop the GIL, so the line and jump events of sys.monitoring are
 * its ticks. That takes one of the six tool ids, all of which belong to the program. So we borrow one that
 * is free, say that it is still free when the program asks, and move to another when the program wants it. */
#include "runtime/cpython/api.h"

#define NO_TOOL (-1)
#define TOOL_COUNT 6
#define LINE_EVENT (1 << 5) /* the values of sys.monitoring.events, which the C API has fixed */
#define JUMP_EVENT (1 << 7)

/* PEP 669 gives 4 and 3 to nobody. Then come the optimizer, the profiler, coverage and the debugger. */
static const int preferred_tools[TOOL_COUNT] = {4, 3, 5, 2, 1, 0};

static PyObject *monitoring, *tick;
static int borrowed = NO_TOOL;
static bool wanted[TOOL_COUNT];     /* the program has used this id, and has not freed it since */
static GS_THREAD_LOCAL bool moving; /* the calls into sys.monitoring are our own */

static bool succeeded(PyObject *result) {
    if (!result)
        py.PyErr_Clear();
    py.Py_DecRef(result);
    return result != NULL;
}

static void subscribe(int tool, PyObject *callback, int events) {
    succeeded(py.PyObject_CallMethod(monitoring, "register_callback", "iiO", tool, LINE_EVENT, callback));
    succeeded(py.PyObject_CallMethod(monitoring, "register_callback", "iiO", tool, JUMP_EVENT, callback));
    succeeded(py.PyObject_CallMethod(monitoring, "set_events", "ii", tool, events));
}

static void borrow(void) {
    moving = true;
    for (size_t i = 0; i < TOOL_COUNT && borrowed == NO_TOOL; i++) {
        int tool = preferred_tools[i];
        if (!wanted[tool] &&
            succeeded(py.PyObject_CallMethod(monitoring, "use_tool_id", "is", tool, "gilstress")))
            subscribe(borrowed = tool, tick, LINE_EVENT | JUMP_EVENT);
    }
    moving = false;
    if (borrowed == NO_TOOL)
        gs_note(GS_NOTE_UNSEARCHED, "The program took all six ids of sys.monitoring. While it has them, its "
                                    "threads are not preempted between lines of Python.");
}

static void give_back(void) {
    moving = true;
    subscribe(borrowed, py.none, 0);
    succeeded(py.PyObject_CallMethod(monitoring, "free_tool_id", "i", borrowed));
    borrowed = NO_TOOL;
    moving = false;
}

/* The tool that the program names, or NO_TOOL if the call is ours or CPython is going to refuse it. */
static int tool_named(PyObject *argument) {
    long tool = moving ? NO_TOOL : py.PyLong_AsLong(argument);
    if (tool >= 0 && tool < TOOL_COUNT)
        return (int)tool;
    py.PyErr_Clear();
    return NO_TOOL;
}

static bool is_borrowed(PyObject *argument) {
    return borrowed != NO_TOOL && tool_named(argument) == borrowed;
}

/* Each of these stands in for a function whose only argument is the tool. */

static PyObject *answer_none(gs_builtin *original, PyObject *module, PyObject *tool, void *unused) {
    return is_borrowed(tool) ? gs_none() : original(module, tool, unused, NULL);
}

static PyObject *answer_zero(gs_builtin *original, PyObject *module, PyObject *tool, void *unused) {
    return is_borrowed(tool) ? py.PyLong_FromLong(0) : original(module, tool, unused, NULL);
}

static PyObject *set_free(gs_builtin *original, PyObject *module, PyObject *argument, void *unused) {
    PyObject *result = answer_none(original, module, argument, unused);
    int tool = result ? tool_named(argument) : NO_TOOL;
    if (tool != NO_TOOL) {
        wanted[tool] = false;
        borrow();
    }
    return result;
}

/* This stands in for a function that takes an array of arguments, of which the tool is the first. */
static PyObject *make_way(gs_builtin *original, PyObject *module, PyObject *arguments, void *count) {
    int tool = count ? tool_named(*(PyObject **)arguments) : NO_TOOL;
    if (tool != NO_TOOL) {
        wanted[tool] = true;
        if (tool == borrowed) {
            give_back();
            borrow();
        }
    }
    return original(module, arguments, count, NULL);
}

#define FUNCTIONS(X)               \
    X(get_tool, answer_none)       \
    X(clear_tool_id, answer_none)  \
    X(get_events, answer_zero)     \
    X(free_tool_id, set_free)      \
    X(use_tool_id, make_way)       \
    X(register_callback, make_way) \
    X(set_events, make_way)        \
    X(set_local_events, make_way)

#define X(name, action)                                                           \
    static gs_builtin *original_##name;                                           \
    static PyObject *on_##name(PyObject *module, PyObject *a, void *b, void *c) { \
        (void)c;                                                                  \
        return action(original_##name, module, a, b);                             \
    }
FUNCTIONS(X)
#undef X

void gs_monitoring_attach(void) {
    if (!py.free_threaded)
        return;
    monitoring = gs_attribute(gs_loaded_module("sys"), "monitoring");
    tick = gs_attribute(gs_loaded_module("_gilstress"), "point");
#define X(name, action)   \
    if (!original_##name) \
        original_##name = gs_replace_builtin(gs_peek(monitoring, #name), on_##name);
    FUNCTIONS(X)
#undef X
    borrowed = NO_TOOL;
    borrow();
}

/* Uncaught exceptions and the names of threads. We change the C function behind a built-in, and not the
 * object, so the program sees nothing; and a program that installs a hook of its own has caught the error. */
#include "runtime/cpython/api.h"

#include <stdio.h>
#include <string.h>

#define MAX_TRACEBACK 200

static gs_builtin *print_exception, *print_thread_exception, *print_unraisable;
static gs_builtin *start_thread, *start_joinable_thread;

gs_builtin *gs_replace_builtin(PyObject *builtin, gs_builtin *replacement) {
    PyObject *type = builtin ? gs_type_of(builtin) : NULL;
    if (type != py.method_type && type != py.function_type)
        return NULL;
    PyMethodDef *definition = type == py.method_type ? GS_FIELD(builtin, method_definition, PyMethodDef *)
                                                     : GS_FIELD(builtin, function_definition, PyMethodDef *);
    gs_builtin *original = definition->function;
    definition->function = replacement;
    return original;
}

static void describe_exception(PyObject *value, char *text, size_t size) {
    PyObject *str = py.PyObject_Str(value);
    ssize_t length = 0;
    const char *message = str ? py.PyUnicode_AsUTF8AndSize(str, &length) : NULL;
    /* A C string holds neither a NUL nor the surrogates of an undecodable file name. */
    if (str && (!message || strlen(message) != (size_t)length)) {
        py.PyErr_Clear();
        PyObject *escaped = py.PyObject_ASCII(str);
        py.Py_DecRef(str);
        message = (str = escaped) ? py.PyUnicode_AsUTF8(str) : NULL;
    }
    snprintf(text, size, "%s%s%s", gs_type_name(value), message && *message ? ": " : "",
             message ? message : "");
    py.Py_DecRef(str);
    py.PyErr_Clear();
}

static gs_ref log_traceback(PyObject *traceback) {
    PyObject *entries[MAX_TRACEBACK];
    char text[24 << 10] = "";
    size_t count = 0, length = 0;
    for (; traceback && traceback != py.none; traceback = gs_peek(traceback, "tb_next"))
        entries[count++ % MAX_TRACEBACK] = traceback;
    for (size_t i = count; i-- && count - i <= MAX_TRACEBACK;) {
        PyObject *entry = entries[i % MAX_TRACEBACK], *line = gs_attribute(entry, "tb_lineno");
        PyObject *code = gs_peek(gs_peek(entry, "tb_frame"), "f_code");
        if (code && line && line != py.none)
            length = gs_append_frame(text, length, sizeof text, code, (int)py.PyLong_AsLong(line));
        py.Py_DecRef(line);
    }
    struct gs_stack_record *stack = gs_log_add(GS_REC_STACK, sizeof *stack);
    if (stack)
        stack->python = gs_log_text(text);
    return gs_log_ref(stack);
}

/* A frame that has ended still knows its caller, so the outermost of those tells whose frame it was. */
static PyObject *outermost_frame(PyObject *traceback) {
    PyObject *frame = gs_peek(traceback, "tb_frame");
    for (PyObject *caller; (caller = gs_peek(frame, "f_back")) && caller != py.none;)
        frame = caller;
    return frame;
}

/* The name of the threading.Thread whose first frame that is, or "". */
static void name_thread_of(PyObject *frame, char *name, size_t size) {
    char function[sizeof "_bootstrap" + 8] = "";
    PyObject *code = gs_peek(frame, "f_code");
    if (code)
        gs_append_str(function, 0, sizeof function, GS_FIELD(code, code_name, PyObject *));
    PyObject *variables = strcmp(function, "_bootstrap") == 0 ? gs_attribute(frame, "f_locals") : NULL;
    PyObject *thread = variables ? py.PyObject_CallMethod(variables, "get", "s", "self") : NULL;
    PyObject *str = gs_attribute(thread, "_name");
    *name = 0;
    if (str && strcmp(gs_type_name(str), "str") == 0)
        gs_append_str(name, 0, size, str);
    py.Py_DecRef(str);
    py.Py_DecRef(thread);
    py.Py_DecRef(variables);
    py.PyErr_Clear();
}

static void log_origin(struct gs_failure_record *failure, PyObject *traceback) {
    PyObject *start = NULL, *own = outermost_frame(traceback);
    char name[sizeof((struct gs_thread_record *)0)->name], origin[sizeof name] = "";
    for (int i = 0; traceback && traceback != py.none && i < MAX_TRACEBACK; i++) {
        PyObject *root = outermost_frame(traceback);
        name_thread_of(root != own ? root : NULL, name, sizeof name);
        if (*name && strcmp(name, origin) != 0) {
            start = traceback;
            memcpy(origin, name, sizeof origin);
        }
        traceback = gs_peek(traceback, "tb_next");
    }
    failure->origin = gs_log_text(origin);
    failure->other_stack = start ? log_traceback(start) : 0;
}

struct gs_failure_record *gs_log_exception(PyObject *value, PyObject *traceback) {
    char message[2048];
    describe_exception(value, message, sizeof message);
    struct gs_failure_record *failure = gs_python_hooks.failure_begin(GS_FAIL_EXCEPTION);
    failure->subject = gs_log_text(gs_type_name(value));
    failure->message = gs_log_text(message);
    failure->stack = log_traceback(traceback);
    /* What this allocates must be no point, or a replay of an earlier release would count other steps. */
    bool was_busy = gs_self && gs_set_busy(gs_self, true);
    int *collects = &GS_FIELD(gs_state_owner(), gc_enabled, int), collected = *collects;
    *collects = false;
    log_origin(failure, traceback);
    *collects = collected;
    if (gs_self)
        gs_set_busy(gs_self, was_busy);
    return failure;
}

/* An exception is also expected if sys.stderr is a StringIO: the program is then testing the report. */
static bool is_expected(PyObject *value) {
    PyObject *stream = py.PySys_GetObject("stderr");
    return !gs_known() || !value || value == py.none ||
           py.PyErr_GivenExceptionMatches(value, *py.system_exit) || !stream || stream == py.none ||
           strstr(gs_type_name(stream), "StringIO");
}

static PyObject *fail_after(gs_builtin *print, PyObject *self, PyObject *arguments) {
    PyObject *value = gs_peek(arguments, "exc_value");
    if (is_expected(value))
        return print(self, arguments, NULL, NULL);
    struct gs_failure_record *failure = gs_log_exception(value, gs_peek(arguments, "exc_traceback"));
    if ((failure->provisional = gs_parent_reads_stderr()))
        return print(self, arguments, NULL, NULL);
    PyObject *result = print(self, arguments, NULL, NULL);
    if (result)
        py.Py_DecRef(gs_execute("import sys\ntry: sys.stdout.flush()\nexcept Exception: pass"));
    gs_python_hooks.fail_and_unwind();
    return result;
}

static PyObject *on_thread_exception(PyObject *self, PyObject *arguments, void *b, void *c) {
    (void)b, (void)c;
    return fail_after(print_thread_exception, self, arguments);
}

static PyObject *on_unraisable(PyObject *self, PyObject *arguments, void *b, void *c) {
    PyObject *value = gs_peek(arguments, "exc_value"), *context = gs_peek(arguments, "err_msg");
    const char *where = context && context != py.none ? py.PyUnicode_AsUTF8(context) : NULL;
    if (where && strstr(where, "in thread started by"))
        return fail_after(print_unraisable, self, arguments);
    if (!is_expected(value) && !gs_parent_reads_stderr()) {
        char message[512];
        describe_exception(value, message, sizeof message);
        gs_warn(GS_WARN_UNRAISABLE, "an exception was raised where Python can only ignore it: %s", message);
    }
    return print_unraisable(self, arguments, b, c);
}

/* An embedding program may print an error and carry on, so this one counts only if the run ends badly. */
static PyObject *on_exception(PyObject *self, PyObject *arguments, void *count, void *c) {
    PyObject **triple = (PyObject **)arguments;
    if ((uintptr_t)count == 3 && !is_expected(triple[1]))
        gs_log_exception(triple[1], triple[2])->provisional = true;
    return print_exception(self, arguments, count, c);
}

static PyObject *start_named(gs_builtin *start, PyObject *module, PyObject *arguments, void *keywords) {
    char name[48] = "";
    gs_module_before_thread();
    PyObject *target = py.PyTuple_GetItem(arguments, 0);
    if (!target)
        py.PyErr_Clear();
    bool is_method = target && gs_type_of(target) == py.bound_method_type;
    PyObject *str = is_method ? gs_attribute(gs_peek(target, "__self__"), "_name") : NULL;
    if (str && strcmp(gs_type_name(str), "str") == 0)
        gs_append_str(name, 0, sizeof name, str);
    py.Py_DecRef(str);
    if (gs_self)
        gs_self->child_name = name;
    arguments = gs_shadow_new_thread(arguments);
    PyObject *result = start(module, arguments, keywords, NULL);
    py.Py_DecRef(arguments);
    if (gs_self)
        gs_self->child_name = NULL;
    return result;
}

static PyObject *on_start_thread(PyObject *module, PyObject *arguments, void *keywords, void *c) {
    (void)c;
    return start_named(start_thread, module, arguments, keywords);
}

static PyObject *on_start_joinable_thread(PyObject *module, PyObject *arguments, void *keywords, void *c) {
    (void)c;
    return start_named(start_joinable_thread, module, arguments, keywords);
}

void gs_hooks_attach(void) {
    if (start_thread)
        return;
    PyObject *threads = py.PyImport_ImportModule("_thread");
    start_thread = gs_replace_builtin(gs_peek(threads, "start_new_thread"), on_start_thread);
    start_joinable_thread =
        gs_replace_builtin(gs_peek(threads, "start_joinable_thread"), on_start_joinable_thread);
    print_thread_exception = gs_replace_builtin(gs_peek(threads, "_excepthook"), on_thread_exception);
    print_unraisable = gs_replace_builtin(py.PySys_GetObject("__unraisablehook__"), on_unraisable);
    if (py.version >= GS_PYTHON(8)) /* before that it takes a tuple */
        print_exception = gs_replace_builtin(py.PySys_GetObject("__excepthook__"), on_exception);
    py.Py_DecRef(threads);
}

/* Not part of the runtime: ci/layouts compiles it against one CPython's headers, and it prints that
 * interpreter's row of layouts.inc. */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>

#define AT_LEAST(minor) (PY_MINOR_VERSION >= (minor))
#if AT_LEAST(9)
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#elif AT_LEAST(8)
#include <internal/pycore_pystate.h>
#else
#include <internal/pystate.h>
#endif
#if AT_LEAST(14)
#include <internal/pycore_interpframe_structs.h>
#elif AT_LEAST(11)
#include <internal/pycore_frame.h>
#endif

#include "layout.h"

static struct gs_layout row;

static void probe_objects(void) {
    row.object_type = offsetof(PyObject, ob_type);
    row.type_name = offsetof(PyTypeObject, tp_name);
    row.type_dealloc = offsetof(PyTypeObject, tp_dealloc);
    row.type_clear = offsetof(PyTypeObject, tp_clear);
    row.type_finalize = offsetof(PyTypeObject, tp_finalize);
    row.type_base = offsetof(PyTypeObject, tp_base);
    row.type_alloc = offsetof(PyTypeObject, tp_alloc);
    row.function_definition = offsetof(PyCFunctionObject, m_ml);
    row.method_definition = offsetof(PyMethodDescrObject, d_method);
    row.str_length = offsetof(PyASCIIObject, length);
    row.str_hash = offsetof(PyASCIIObject, hash);
    row.str_state = offsetof(PyASCIIObject, state);
    static const PyASCIIObject ascii = {.state.ascii = 1}, kind = {.state.kind = 1};
    memcpy(&row.str_ascii_mask, &ascii.state, sizeof row.str_ascii_mask);
    memcpy(&row.str_kind_unit, &kind.state, sizeof row.str_kind_unit);
    row.str_ascii_data = sizeof(PyASCIIObject);
    row.str_data = sizeof(PyCompactUnicodeObject);
    row.code_file = offsetof(PyCodeObject, co_filename);
    row.code_name = offsetof(PyCodeObject, co_name);
    row.code_first_line = offsetof(PyCodeObject, co_firstlineno);
}

static void probe_frames(void) {
#if AT_LEAST(12)
    row.state_recursion = offsetof(PyThreadState, py_recursion_remaining);
#elif AT_LEAST(11)
    row.state_recursion = offsetof(PyThreadState, recursion_remaining);
#else
    row.state_recursion = offsetof(PyThreadState, recursion_depth);
#endif
    row.state_trace = offsetof(PyThreadState, c_tracefunc);
    row.state_profile = offsetof(PyThreadState, c_profilefunc);
#if AT_LEAST(11)
    row.frame_previous = offsetof(_PyInterpreterFrame, previous);
    row.frame_owner = offsetof(_PyInterpreterFrame, owner);
    row.code_instructions = offsetof(PyCodeObject, co_code_adaptive);
#endif
#if AT_LEAST(13)
    row.state_frame = offsetof(PyThreadState, current_frame);
    row.frame_code = offsetof(_PyInterpreterFrame, f_executable);
    row.frame_instruction = offsetof(_PyInterpreterFrame, instr_ptr);
#elif AT_LEAST(11)
    row.state_frame = offsetof(PyThreadState, cframe);
    row.cframe_frame = offsetof(_PyCFrame, current_frame);
    row.frame_code = offsetof(_PyInterpreterFrame, f_code);
    row.frame_instruction = offsetof(_PyInterpreterFrame, prev_instr);
#else
    row.state_frame = offsetof(PyThreadState, frame);
    row.frame_previous = offsetof(PyFrameObject, f_back);
    row.frame_code = offsetof(PyFrameObject, f_code);
    row.frame_instruction = offsetof(PyFrameObject, f_lasti);
#endif
}

#if AT_LEAST(9)
typedef PyInterpreterState Owner;
#else
typedef _PyRuntimeState Owner;
#endif

static void probe_gil(void) {
#if AT_LEAST(12)
    row.gil = offsetof(PyInterpreterState, ceval.gil);
#else
    row.gil = offsetof(_PyRuntimeState, ceval.gil);
#endif
#if AT_LEAST(13)
    row.state_breaker = offsetof(PyThreadState, eval_breaker);
#else
    row.breaker = offsetof(Owner, ceval.eval_breaker);
    row.drop_request = offsetof(Owner, ceval.gil_drop_request);
#endif
#ifdef Py_GIL_DISABLED
    row.gil_enabled = offsetof(struct _gil_runtime_state, enabled);
#endif
    row.gil_interval = offsetof(struct _gil_runtime_state, interval);
    row.gil_last_holder = offsetof(struct _gil_runtime_state, last_holder);
    row.gil_locked = offsetof(struct _gil_runtime_state, locked);
    row.gil_cond = offsetof(struct _gil_runtime_state, cond);
    row.gil_mutex = offsetof(struct _gil_runtime_state, mutex);
    row.gil_switch_cond = offsetof(struct _gil_runtime_state, switch_cond);
    row.gil_switch_mutex = offsetof(struct _gil_runtime_state, switch_mutex);
}

/* ci/layouts defines YOUNG_AND_OLD where the headers have no array of generations. */
static void probe_collector(void) {
    row.gc_enabled = offsetof(Owner, gc.enabled);
    row.gc_collecting = offsetof(Owner, gc.collecting);
#ifdef YOUNG_AND_OLD
    row.gc_young = offsetof(Owner, gc.young);
    row.gc_old = offsetof(Owner, gc.old);
    row.incremental = !row.free_threaded;
#else
    row.gc_young = offsetof(Owner, gc.generations[0]);
    row.gc_old = offsetof(Owner, gc.generations[1]);
    row.gc_pending = row.free_threaded ? -1 : (int)offsetof(Owner, gc.long_lived_pending);
    row.incremental = 0;
#endif
    row.generation_size = sizeof(struct gc_generation);
    row.generation_threshold = offsetof(struct gc_generation, threshold);
    row.generation_count = offsetof(struct gc_generation, count);
    row.gc_head_size = sizeof(PyGC_Head);
}

int main(void) {
    memset(&row, -1, sizeof row);
#ifdef Py_GIL_DISABLED
    row.free_threaded = 1;
#else
    row.free_threaded = 0;
#endif
    probe_objects();
    probe_frames();
    probe_gil();
    probe_collector();
    printf("{.version = 0x%08x", PY_VERSION_HEX);
#define X(name) printf(", ." #name " = %d", row.name);
    GS_LAYOUT_FIELDS(X)
    puts("},");
    return 0;
}

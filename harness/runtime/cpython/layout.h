/* Where one build of CPython keeps the private fields that we use. ci/layouts writes layouts.inc from the
 * interpreters' own headers, through layout_probe.c. Each processor has its own, since glibc's locks differ
 * in size. An offset of -1 means that there is no such field. */
#ifndef GS_CPYTHON_LAYOUT_H
#define GS_CPYTHON_LAYOUT_H

#include <stdint.h>

// clang-format off
#define GS_LAYOUT_FIELDS(X)                                                                                 \
    X(free_threaded) X(incremental)                                                                         \
    X(object_type) X(type_name) X(type_dealloc) X(type_clear) X(type_finalize) X(type_base) X(type_alloc)   \
    X(function_definition) X(method_definition)                                                             \
    X(str_length) X(str_hash) X(str_state) X(str_ascii_mask) X(str_kind_unit) X(str_ascii_data) X(str_data) \
    X(code_file) X(code_name) X(code_first_line) X(code_instructions)                                       \
    X(state_frame) X(state_breaker) X(state_trace) X(state_profile) X(state_recursion) X(cframe_frame)      \
    X(frame_previous) X(frame_code) X(frame_instruction) X(frame_owner)                                     \
    /* The GIL is in _PyRuntime up to 3.11. From 3.12 the interpreter has a pointer to it. */               \
    X(gil) X(gil_enabled) X(gil_interval) X(gil_last_holder) X(gil_locked) X(gil_cond) X(gil_mutex)         \
    X(gil_switch_cond) X(gil_switch_mutex)                                                                  \
    /* These are in _PyRuntime up to 3.8, and in the interpreter after that. */                             \
    X(breaker) X(drop_request) X(gc_enabled) X(gc_collecting) X(gc_pending) X(gc_young) X(gc_old)           \
    X(generation_size) X(generation_threshold) X(generation_count) X(gc_head_size)

/* The fields that self_test.c compares with the running interpreter, in this order. It does not compile
 * without a check for each. Two rows of one minor version may differ only in these fields, or by the size of
 * an object's header, which object_type gives. tests/e2e/test_layouts.py enforces that. */
#define GS_VERIFIED_FIELDS(X)                                                                               \
    X(object_type) X(gil_interval) X(gil_locked) X(gil_last_holder) X(gc_enabled) X(gc_young) X(gc_old)     \
    X(code_name) X(incremental) X(gc_pending)
// clang-format on

struct gs_layout {
    uint32_t version; /* PY_VERSION_HEX of the first release seen with this layout */
#define X(name) int32_t name;
    GS_LAYOUT_FIELDS(X)
#undef X
};

#endif

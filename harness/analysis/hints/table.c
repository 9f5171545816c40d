#include "analysis/hints/hints.h"

const struct hint hints[] = {
    {GS_FAIL_DOUBLE_DEALLOC, .detail = "pybind11", .advice = "pybind11 does so from 2.10.4."},
    {GS_FAIL_DEADLOCK, .passes = "pybind11::", .waits_for = "the guard of a C++ static variable",
     .advice = "pybind11's gil_safe_call_once_and_store, from 2.12, releases the GIL before the guard."},
    {GS_FAIL_USE_AFTER_FREE, .faults_in = "_Rb_tree_increment",
     .advice =
         "The fault is in a step of a std::map or std::set iterator, as after its element has been erased."},
    {GS_FAIL_NO_GIL, .passes = "caml_",
     .advice =
         "OCaml runs finalizers on whichever thread allocates, so a finalizer cannot count on the GIL."},
    {0},
};

const struct registry registries[] = {
    {.library = "pybind11",
     .key_prefix = "__pybind11_internals_v",
     .passes = "pybind11::",
     .duplicate = {"generic_type: ", "is already registered"},
     .duplicate_advice = "Bind that type with py::module_local(), or put it in a namespace of its own.",
     .layout_advice = "Build them alike, or give it a PYBIND11_BUILD_ABI of its own."},
    {0},
};

const char *const library_sources[] = {"/include/c++/", "/include/python3", "/include/pybind11/",
                                       "/bits/",        "/rustc/",          NULL};

const char *const event_loop_packages[] = {"trio", "anyio", "uvloop", "curio", "outcome", "sortedcontainers",
                                           NULL};

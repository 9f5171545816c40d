// An ordinary C++ module. tcmalloc is not among its dependencies, so its own calls to operator new and
// operator delete always end in glibc's malloc and free.

#include "module.h"

#include <memory>
#include <sstream>

PyMODINIT_FUNC PyInit_system_allocator() {
    // Allocated here, and freed by a virtual destructor that lives in libstdc++.
    auto text = std::make_unique<std::ostringstream>();
    *text << "a module for Python " << PY_MAJOR_VERSION;
    return create_module("system_allocator", text->str());
}

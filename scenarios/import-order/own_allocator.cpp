// A C++ module that the buggy build links to tcmalloc. If it is the one that brings libstdc++ into the
// process, libstdc++'s own calls to operator new and operator delete bind to tcmalloc for good.

#include "module.h"

PyMODINIT_FUNC PyInit_own_allocator() {
    return create_module("own_allocator", "a module that chooses its allocator");
}

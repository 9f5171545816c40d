/* Finds the functions that the wrappers stand in front of. */
#include "runtime/base/real.h"

#include "runtime/base/runtime.h"

#include <dlfcn.h>

extern struct gs_real_function __start_gs_real[], __stop_gs_real[];

bool gs_has_real_functions;

void *gs_resolve(struct gs_real_function *function) {
    const char *name = function->name, *version = function->version;
    void *address = version ? dlvsym(RTLD_NEXT, name, version) : dlsym(RTLD_NEXT, name);
    if (!address && version)
        address = dlvsym(RTLD_NEXT, name, GS_FIRST_GLIBC);
    return function->address = address ? address : function->stand_in;
}

void gs_resolve_real_functions(void) {
    for (struct gs_real_function *function = __start_gs_real; function < __stop_gs_real; function++)
        gs_resolve(function);
    gs_has_real_functions = true;
    /* When an exception or a cancellation unwinds a wrapper, the wrapper's clean-ups run on our private copy
     * of the unwinder. That copy aborts unless it has already walked a stack, which sets up its tables. */
    gs_unwind(NULL, 0);
}

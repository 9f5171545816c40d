/* Finds the functions that the wrappers stand in front of. */
#include "runtime/base/real.h"

#include "runtime/base/runtime.h"

#include <dlfcn.h>

extern struct gs_real_function __start_gs_real[], __stop_gs_real[];

void *gs_resolve(struct gs_real_function *function) {
    return function->address = function->version ? dlvsym(RTLD_NEXT, function->name, function->version)
                                                 : dlsym(RTLD_NEXT, function->name);
}

void gs_resolve_real_functions(void) {
    for (struct gs_real_function *function = __start_gs_real; function < __stop_gs_real; function++)
        gs_resolve(function);
    /* When an exception or a cancellation unwinds a wrapper, the wrapper's clean-ups run on our private copy
     * of the unwinder. That copy aborts unless it has already walked a stack, which sets up its tables. */
    gs_unwind(NULL, 0);
}

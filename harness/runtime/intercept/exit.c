/* The ways in which a program ends itself. Returning from main() passes none of them. */
#include "runtime/intercept/intercept.h"

#include <stdlib.h>
#include <unistd.h>

GS_EXPORT void exit(int status) {
    gs_before_exit();
    if (gs_known() && status)
        gs_intercept_hooks.exits_badly();
    GS_REAL(exit)(status);
    __builtin_unreachable();
}

GS_EXPORT void _exit(int status) {
    if (gs_known() && status)
        gs_intercept_hooks.exits_badly();
    gs_exit_now(status);
}

/* The wrappers' parts that are particular to the processor. One file implements them for each, and also
 * defines dlsym(). */
#ifndef GS_INTERCEPT_ARCH_H
#define GS_INTERCEPT_ARCH_H

#include <stdbool.h>
#include <stdint.h>

/* For a system call that only some processors have: if it has a wrapper, calls that and returns true. */
bool gs_wrap_own_system_call(long number, const long *arguments, long *result);

/* lookup.c: the function that is to answer a call of dlsym(). The real one goes by its caller's address, so
 * our dlsym() has to reach it by a jump. */
__attribute__((used)) void *gs_choose_lookup(void *handle, const char *name, uintptr_t caller);

#endif

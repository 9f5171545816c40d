/* On aarch64 this file takes the place of the whole folder, since nothing here decodes that processor's
 * instructions. No access is logged and no thread is stopped at one; search/stand_in.c makes up for some of
 * that. No spin is proved either, so sched/nudge.c finds each one. */
#include "runtime/observe/observe.h"

#include <stddef.h>

void gs_observe_prepare_forks(void) {}

void gs_observe_begin_run(void) {}

void gs_spins_prepare_forks(void) {}

const void *gs_spins_shared_memory(void) {
    return NULL;
}

void gs_spins_inspect(const ucontext_t *context) {
    (void)context;
}

bool gs_spins_on_fault(int signal, const siginfo_t *info, ucontext_t *context) {
    (void)signal, (void)info, (void)context;
    return false;
}

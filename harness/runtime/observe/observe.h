/* Seeing inside native code that nobody has instrumented. docs/how-it-works.md has the method.
 *
 * This folder does two things, and only in a run whose plan asks for one of them:
 *   - It logs accesses. Threads then run copies of their code, from a cache (profile.c, cache.c).
 *   - It stops a thread at a chosen instruction, with a breakpoint (breakpoints.c, hunt.c).
 * It learns what threads do by making itself the scheduler's gs_observer. */
#ifndef GS_OBSERVE_H
#define GS_OBSERVE_H

#include <signal.h>
#include <stdbool.h>

/* Call it in the template, so that its forks share what they translate. It only reserves addresses. */
void gs_observe_prepare_forks(void);
void gs_observe_begin_run(void);

/* spins.c works in every run, with no observer. gs_observe_begin_run() calls the second of these. */
void gs_spins_prepare_forks(void);
void gs_spins_begin_run(void);
/* The memory in which the forks of a template share their loops, or NULL. */
const void *gs_spins_shared_memory(void);
/* A nudge has found the calling thread running. If it spins, it will trap and yield as soon as it goes on. */
void gs_spins_inspect(const ucontext_t *context);
/* Returns true if the signal was such a trap. */
bool gs_spins_on_fault(int signal, const siginfo_t *info, ucontext_t *context);

#endif

/* Seeing inside native code that nobody has instrumented. docs/native-races.md has the method.
 *
 * This folder does two things, and only in a run whose plan asks for one of them:
 *   - It logs accesses. Threads then run copies of their code, from a cache (profile.c, cache.c).
 *   - It stops a thread at a chosen instruction, with a breakpoint (breakpoints.c, hunt.c).
 * It learns what threads do by making itself the scheduler's gs_observer. */
#ifndef GS_OBSERVE_H
#define GS_OBSERVE_H

/* Call it in the template, so that its forks share what they translate. It only reserves addresses. */
void gs_observe_prepare_forks(void);
void gs_observe_begin_run(void);

#endif

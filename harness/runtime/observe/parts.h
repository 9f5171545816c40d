/* What the files of this folder need from each other. */
#ifndef GS_OBSERVE_PARTS_H
#define GS_OBSERVE_PARTS_H

#include "runtime/observe/machine.h"
#include "runtime/sched/decide.h"

/* libraries.c: the table of libraries in the access log. */
enum gs_library_role { GS_LIBRARY_OF_PROGRAM, GS_LIBRARY_LIBC, GS_LIBRARY_UNLOGGED };
#define GS_NO_LIBRARY (-1)

/* Looks at what is loaded now. Do not call it from the middle of libc's or the loader's code. */
void gs_libraries_refresh(void);
bool gs_library_is_loaded(unsigned library);
/* The loaded library whose code has this address, as of the last refresh; or GS_NO_LIBRARY. */
int gs_library_at(uintptr_t address);
enum gs_library_role gs_library_role(unsigned library);
bool gs_has_sanitizer(void);
/* Where one of the plan's instructions is, or 0 if its library is not loaded or is another build. */
uintptr_t gs_locate_instruction(unsigned index);

/* cache.c */
/* Returns false, with a note, if this process cannot have translated code. */
bool gs_cache_open(void);
bool gs_cache_contains(uintptr_t address);
/* The calling thread goes on in translated code, or in its own. */
void gs_cache_enter(void);
void gs_cache_leave(void);
void gs_cache_after_unload(void);
/* Each accessor may be logged so many more times. */
void gs_cache_allow(uint8_t times);
/* Translated code that calls `function` gets the code of `replacement`. */
void gs_cache_replace(const void *function, const void *replacement);

/* profile.c */
void gs_profile_pass_point(const struct gs_moment *moment);
void gs_profile_pause(void);
void gs_profile_resume(struct gs_thread *self);
void gs_profile_mark(enum gs_access_mark mark, uintptr_t address, uint32_t detail);

/* allocations.c: has translated code log the blocks that malloc gives out and takes back. */
void gs_watch_allocations(void);

/* breakpoints.c. A thread has at most one stop in view, which is self->stop. */
void gs_breakpoints_pass_point(void);
void gs_breakpoints_pause(void);
void gs_breakpoints_resume(struct gs_thread *self);
void gs_breakpoints_after_unload(void);
bool gs_breakpoints_on_fault(int signal, const siginfo_t *info, ucontext_t *context);

/* hunt.c */
void gs_hunt_resume(struct gs_thread *self);
/* The thread is about to be stopped at an instruction that touches `memory`. */
void gs_hunt_stopping(struct gs_thread *self, const void *memory);
struct gs_thread *gs_hunt_choose(const struct gs_moment *moment);

/* observe.c: copies memory that the program may have unmapped, and returns whether that worked. */
bool gs_copy_safely(void *to, const void *from, size_t size);

#endif

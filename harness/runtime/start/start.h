/* The top of the runtime, which starts all other parts and ties them together in hooks.c. */
#ifndef GS_START_H
#define GS_START_H

/* Puts a process that has just been forked under control, or lets go of it. It does nothing in any other. */
void gs_after_fork(void);

#endif

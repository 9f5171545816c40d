/* The top of the runtime, which starts all other parts and ties them together in hooks.c. */
#ifndef GS_START_H
#define GS_START_H

/* Puts a process that has just been forked under control, or lets it run freely if it is not to be followed.
 * It does nothing in a process that has not just been forked. */
void gs_after_fork(void);

#endif

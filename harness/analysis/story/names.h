/* Names as the program's author would give them, from the source of a Python frame. */
#ifndef GS_ANALYSIS_STORY_NAMES_H
#define GS_ANALYSIS_STORY_NAMES_H

#include "findings/frames.h"

/* "Class.method" where the source shows a class, and else the function's bare name. */
char *qualified_function(const struct frame *frame);
/* The variable that holds the lock which the stack is taking, as "Class.attribute" or "module.name"; or NULL.
 */
char *lock_variable(const struct frames *python);
/* The installed package or the module of the standard library that a frame belongs to; or NULL. */
char *library_of(const struct frame *frame);
/* Whether the frame is in the parts of the standard library that start threads and hand work to them. */
bool is_plumbing(const struct frame *frame);

#endif

/* All that the analysis knows about particular libraries and idioms. It is data, and it is all in table.c. */
#ifndef GS_ANALYSIS_HINTS_HINTS_H
#define GS_ANALYSIS_HINTS_HINTS_H

#include "findings/finding.h"

/* A sentence that is added to the cause of a failure if all of the hint's conditions hold. A NULL condition
 * always holds. */
struct hint {
    enum gs_failure_kind kind;
    const char *faults_in; /* part of the name of the failing thread's innermost native function */
    const char *passes;    /* part of the name of a native function on any stack of the report */
    /* The start of the failure record's message, which for a second destruction is the base type. */
    const char *detail;
    const char *waits_for; /* part of what a thread of the deadlock's cycle waits for */
    const char *advice;
};
extern const struct hint hints[]; /* ends with one that has no advice */

/* A binding library whose modules share one registry if they hold the same key. */
struct registry {
    const char *library;
    const char *key_prefix;   /* how the key begins, among a module's read-only data */
    const char *passes;       /* part of the name of a function that works on the registry */
    const char *duplicate[2]; /* both are in the error that it gives for a type that is registered twice */
    const char *duplicate_advice, *layout_advice;
};
extern const struct registry registries[]; /* ends with one that has no library */

/* Code in a file with one of these in its path is a library's, even if it was compiled into the program. */
extern const char *const library_sources[]; /* ends with NULL */
/* The packages that event loops outside the standard library are made of. */
extern const char *const event_loop_packages[]; /* ends with NULL */

void add_hints(struct finding *finding, const char *detail);
bool is_library_source(const char *file);

#endif

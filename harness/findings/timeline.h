/* What each thread of a traced run did, for the reports that draw it.
 *
 * Its axis is the order of events and not time: virtual time jumps over sleeps, and would squeeze all that
 * matters into a point. A position is an index into `moments`. Texts and stacks repeat a great deal, so each
 * is kept once and named by its index; text 0 and stack 0 are empty. */
#ifndef GS_FINDINGS_TIMELINE_H
#define GS_FINDINGS_TIMELINE_H

#include "findings/frames.h"

enum moment_kind { MOMENT_ROUTINE, MOMENT_FORCED, MOMENT_STORY, MOMENT_KINDS };
extern const char *const moment_kind_names[MOMENT_KINDS];

struct moment {
    enum moment_kind kind;
    uint32_t lane, text, stack;
    uint64_t step, time; /* nanoseconds of virtual time */
};

/* A thread is in one of the states up to SPAN_WAIT at a time. A wait lasts until the thread runs again. */
enum span_kind {
    SPAN_RUNNING,
    SPAN_READY,
    SPAN_STALL,
    SPAN_GIL_WAIT,
    SPAN_LOCK_WAIT,
    SPAN_WAIT,
    SPAN_GIL,
    SPAN_COLLECTION,
    SPAN_KINDS
};
extern const char *const span_kind_names[SPAN_KINDS];

struct span {
    enum span_kind kind;
    uint32_t lane, text, stack;
    uint32_t start, end; /* positions; `end` is not part of it */
};

struct lane {
    uint32_t thread;
    unsigned process;
    char *name;
};

struct mark {
    uint32_t lane, position;
};

/* An access is no event of a trace, so the arrow's ends are at the events nearest to the two. */
struct race_marks {
    struct mark window;  /* where the thread is preempted */
    uint32_t window_end; /* where it goes on; 0 if there is nothing to draw */
    struct mark from, to;
};

struct timeline {
    struct race_marks race;
    struct lane *lanes;
    struct moment *moments;
    struct span *spans;
    struct stack *stacks;
    size_t lane_count, moment_count, span_count, stack_count;
    char **texts;
    size_t text_count;
    uint64_t first_step;     /* not 0: the steps before this one are left out, but for the story's */
    uint32_t first_position; /* where that step is */
    /* Not 0: the log filled up before the end of the run, and a trace from this step on would fit. */
    uint64_t retrace_from;
};

/* Some lines of a source file, around those that a stack names. */
struct excerpt {
    char *file;
    int first_line;
    struct strings lines;
};

void timeline_free(struct timeline *timeline);

#endif

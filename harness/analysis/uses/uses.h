/* What Python code used in a shadowed run, and which of those uses can explain a preemption. */
#ifndef GS_ANALYSIS_USES_USES_H
#define GS_ANALYSIS_USES_USES_H

#include "analysis/story/story.h"

typedef const struct gs_use_record *use_ref;

/* It has its own copy of the log, and so outlives the run. */
struct uses {
    struct gs_channel *channel;
    use_ref *items;
    size_t count;
};

/* uses.c */
struct uses uses_of(const struct gs_channel *channel);
void uses_free(struct uses *uses);
/* The index of the mark of the override with that number, or `count`. */
size_t find_override(const struct uses *uses, size_t number);
bool is_same_thing(use_ref a, use_ref b);
bool is_conflict(use_ref a, use_ref b);

/* The stretch of the log in which a thread was preempted, and the others ran. */
struct gap {
    const struct uses *uses;
    size_t start, end; /* `start` is the preemption's mark, and `end` the thread's next record */
    bool is_in_call;   /* It came in the middle of an instruction. */
    uint64_t locks;    /* that the other threads took meanwhile */
};

/* An edge could be an end of the window. It is one use by the preempted thread, or the most telling of those
 * that it made under one lock. */
struct edge {
    const struct uses *uses;
    use_ref own, other; /* `other` is from the gap, and may be NULL */
    /* Counts of instructions at which the thread can be preempted without holding up the others. */
    uint64_t before, after;
};

struct edges {
    struct edge *items; /* the nearest to the preemption first */
    size_t count;
};

/* edges.c */
struct gap gap_at(const struct uses *uses, size_t mark, bool is_in_call);
/* With `all`, uses that conflict with nothing count too. */
struct edges edges_before(const struct gap *gap, bool all);
/* `unhindered` is the same run without the preemption. */
struct edges edges_after(const struct gap *gap, const struct uses *unhindered);
/* How much a use tells a reader: most in the program's own code, and least in threading and its like. */
enum { PLUMBING_WEIGHT = 1, LIBRARY_WEIGHT = 4, OWN_WEIGHT = 6 };
int weight_of(const struct uses *uses, use_ref use);

/* window.c */
/* Each end is verified, or has no `own`. `in_call` says that the window lies inside the call at `start`. */
struct window {
    struct gap gap;
    struct edge start, end;
    bool in_call;
};
int weight_of_window(const struct window *window);
void explain_window(struct finding *finding, const struct window *window);

/* finalizer.c: `mark` is that of a forced collection. Returns whether a finalizer re-entered something. */
bool explain_finalizer(struct finding *finding, const struct uses *uses, size_t mark);

/* survey.c */
struct python_conflicts {
    struct python_conflict {
        uint32_t spots[2]; /* of the last points before the two accesses */
        unsigned weight;   /* higher for a likelier bug */
    } * items;
    size_t count;
};
/* Appends those conflicts of a survey that the list lacks. */
void add_python_conflicts(struct python_conflicts *conflicts, const struct gs_channel *channel);

/* views.c */
const char *name_of(const struct uses *uses, use_ref use);
const char *value_of(const struct uses *uses, use_ref use);
struct access_view view_use(const struct uses *uses, use_ref use);
/* `is_pending` says that the run failed before the thread came to that use. */
void add_step(struct finding *finding, const struct uses *uses, use_ref use, bool is_pending);

#endif

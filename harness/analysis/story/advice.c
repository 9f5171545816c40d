/* Where a race is, and what to change for each kind. */
#include "analysis/story/names.h"
#include "analysis/story/story.h"

#include <stdlib.h>
#include <string.h>

static const char *const advice[RACE_KIND_COUNT] = {
    [RACE_OTHER] = "Hold one lock over each thread's whole use of it, or give each thread its own.",
    [RACE_LOST_UPDATE] = "Hold one lock from the read to the write, wherever it is updated.",
    [RACE_CHECK_THEN_ACT] =
        "Hold one lock over both the check and what depends on it, or act at once and handle "
        "the case in which that fails.",
    [RACE_PUBLISHED_EARLY] = "Finish the work first, and only then let other threads see it.",
    [RACE_CHANGED_IN_LOOP] = "Loop over a copy, or hold one lock around the loop and around each change.",
    [RACE_FREED_IN_USE] = "Keep a reference to it, or hold a lock, for as long as it is in use.",
    [RACE_REENTERED] =
        "Leave the finalizer's job to a call that the program makes itself, or have the finalizer "
        "only put it on a queue.SimpleQueue.",
};

struct window_view lift_window(const char *thread, const struct frames *from, const struct frames *to) {
    size_t depth = spanning_depth(from, to);
    const struct frame *first = depth ? &from->items[from->count - depth] : NULL;
    if (!first || !first->function || (first->module && !first->own))
        return (struct window_view){0};
    return (struct window_view){
        copy_text(thread), first->module ? short_function_name(first->function) : qualified_function(first),
        describe_line(first), describe_line(&to->items[to->count - depth])};
}

/* The innermost frame that is the user's, and not an installed package's. */
static const struct frame *user_frame(const struct frames *python) {
    for (const struct frame *frame = python->items; frame < python->items + python->count; frame++)
        if (frame->own && !strstr(frame->file, "-packages/"))
            return frame;
    return NULL;
}

void set_cause_of_race(struct finding *finding, const char *facts, const char *library) {
    const struct frame *caller = user_frame(&finding->conflicts->accesses[0].stack.python);
    AUTO_FREE char *call = caller ? describe_frame(caller) : NULL;
    char *cause = copy_text(facts);
    /* A cause that the failure has shown by itself is kept, as it says more than our general advice. */
    bool has_cause = finding->cause && !finding->cause_is_general;
    extend(&cause, " %s", has_cause ? finding->cause : advice[finding->race.kind]);
    if (library && !has_cause && finding->race.kind != RACE_REENTERED)
        extend(&cause,
               " That code is in %s. If it is not yours, let one thread at a time make the call%s%s, or give "
               "each thread its own object.",
               library, call ? " at " : "", call ? call : "");
    free(finding->cause);
    finding->cause = cause;
}

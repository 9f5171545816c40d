/* A failure may need no race at all: one of our stalls outlasted a short timeout of the program's. This finds
 * the timeout in a traced run. test_suspected_timeout() then shows whether the failure really needs it. */
#include "analysis/failures/failures.h"

#include <stdlib.h>
#include <string.h>

/* An event loop waits in one place for all of its timers, so that place is not the timeout's. */
static bool is_in_event_loop(const struct frames *python) {
    return python->count && ends_with(python->items->file, "/selectors.py") &&
           has_function(python, "_run_once");
}

static char *line_of(const struct stack *stack) {
    const struct frame *frame = own_frame(&stack->python);
    return frame ? describe_frame(frame) : describe_place(stack);
}

char *suspect_a_timeout(struct failed_run *run) {
    const struct gs_event_record *event, *stall = NULL;
    double stalled = 0;
    FOR_EACH_RECORD (event, run->channel, GS_REC_EVENT)
        if (forced_stall(event)) {
            stall = !stall || forced_stall(event) > forced_stall(stall) ? event : stall;
            stalled += (double)forced_stall(event) / 1e6;
        }
    if (!stall)
        return NULL;
    const struct gs_event_record *expiry = last_event(run, GS_MARK_TIMED_OUT, 0, 0);
    struct stack waiting = stack_of_ref(run->symbols, expiry ? expiry->stack : 0);
    bool raised = run->finding.kind == GS_FAIL_EXCEPTION &&
                  strcasestr(log_text(run->channel, run->failure->subject), "timeout");
    bool in_a_loop = is_in_event_loop(&waiting.python) ||
                     (expiry && gs_is_loop_event(forced_moment(stall)) && expiry->thread == stall->thread);
    AUTO_FREE char *line = expiry && !in_a_loop ? line_of(&waiting) : raised ? line_of(&run->stack) : NULL;
    stack_free(&waiting);
    if (!line)
        return NULL;
    AUTO_FREE char *thread = thread_name(run, stall->thread);
    return format(
        "gilstress stalled %s for %.3g ms, and that made the program's own timeout%s%s expire. With a "
        "stall that takes no time, the run passes. A busy machine can cause the same delay, so lengthen "
        "the timeout or handle it; or, if the program may count on that much time, give a --max-stall "
        "that is shorter than the timeout (--max-stall is now %.3g ms).",
        thread, stalled, *line ? " at " : "", line, (double)run->channel->settings.max_stall / 1e6);
}

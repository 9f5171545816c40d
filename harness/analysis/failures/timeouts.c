/* A failure may need no race at all: one of our stalls outlasted a short timeout of the program's. This finds
 * the timeout in a traced run. test_suspected_timeout() then shows whether the failure really needs it. */
#include "analysis/failures/failures.h"
#include "analysis/story/waits.h"

#include <stdlib.h>
#include <string.h>

#define MOST_NAMED 3 /* timeouts; with more, the cause names none */

/* An event loop waits in one place for all of its timers, so that place is not the timeout's. */
static bool is_in_event_loop(const struct frames *python) {
    return python->count && ends_with(python->items->file, "/selectors.py") &&
           has_function(python, "_run_once");
}

static char *line_of(const struct stack *stack) {
    const struct frame *frame = own_frame(&stack->python);
    return frame ? describe_frame(frame) : describe_place(stack);
}

/* A free-threaded interpreter polls with a timeout while it stops the other threads. If it is stripped, only
 * the function that waits has a name, and a join is the other use of that. */
static bool is_interpreters_own(const struct stack *waiting) {
    return has_function(&waiting->native, "stop_the_world") ||
           has_function(&waiting->native, "StopTheWorld") ||
           (has_function(&waiting->native, "PyEvent_WaitTimed") &&
            purpose_of_python_lock(&waiting->python) != GS_WAIT_JOIN);
}

struct expiry {
    uint32_t thread;
    char *line;
    bool is_repeated;
};

struct expiries {
    struct expiry *items;
    size_t count;
    bool has_event_loop;
};

static void add_expiry(struct expiries *all, uint32_t thread, const struct stack *waiting) {
    AUTO_FREE char *line = line_of(waiting);
    for (size_t i = 0; i < all->count; i++)
        if (all->items[i].thread == thread && strcmp(all->items[i].line, line) == 0) {
            all->items[i].is_repeated = true;
            return;
        }
    *APPEND(all->items, all->count) = (struct expiry){thread, copy_text(line), false};
}

static struct expiries find_expiries(struct failed_run *run, const struct gs_event_record *stall) {
    struct expiries all = {0};
    const struct gs_event_record *event;
    FOR_EACH_RECORD (event, run->channel, GS_REC_EVENT) {
        if (event->what != GS_MARK_TIMED_OUT)
            continue;
        struct stack waiting = stack_of_ref(run->symbols, event->stack);
        if (is_in_event_loop(&waiting.python) ||
            (gs_is_loop_event(forced_moment(stall)) && event->thread == stall->thread))
            all.has_event_loop = true;
        else if (!is_interpreters_own(&waiting))
            add_expiry(&all, event->thread, &waiting);
        stack_free(&waiting);
    }
    return all;
}

/* The lines of the timeouts that may have mattered, or NULL if there are none. One on the line that has
 * failed is the one. One that another thread meets again and again is a heartbeat, and does no harm. */
static char *lines_of_timeouts(struct failed_run *run, const struct gs_event_record *stall) {
    struct expiries all = find_expiries(run, stall);
    struct strings lines = {0};
    for (size_t i = 0; i < all.count; i++) {
        const struct expiry *expiry = &all.items[i];
        if ((!expiry->is_repeated || expiry->thread == run->failure->thread) &&
            !strings_contain(&lines, expiry->line))
            strings_add(&lines, "%s", expiry->line);
        free(expiry->line);
    }
    free(all.items);
    AUTO_FREE char *failed_at = line_of(&run->stack);
    bool is_exception = run->finding.kind == GS_FAIL_EXCEPTION;
    bool says_timeout = is_exception && strcasestr(log_text(run->channel, run->failure->subject), "timeout");
    bool is_where_it_failed = (is_exception && strings_contain(&lines, failed_at)) ||
                              (says_timeout && (all.has_event_loop || !lines.count));
    char *text = is_where_it_failed         ? copy_text(failed_at)
                 : lines.count > MOST_NAMED ? copy_text("")
                 : lines.count              ? strings_join(&lines, " or at ")
                                            : NULL;
    strings_free(&lines);
    return text;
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
    AUTO_FREE char *line = lines_of_timeouts(run, stall);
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

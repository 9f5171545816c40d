/* What happens after an uncaught exception. The run has failed, but under plain Python the other threads
 * would go on, and their `finally` blocks and the exit handlers would remove the program's folders and shared
 * memory. So the program goes on here too, with nothing forced. If the program waits for the thread that has
 * died, we send the SIGINT that its user would then send with Ctrl-C. If that does not end the program, we
 * end it. */
#include "runtime/detect/detect.h"
#include "runtime/intercept/intercept.h"
#include "runtime/sched/decide.h"

#define STEPS_TO_UNWIND 200000 /* about 30 ms of polling, which each trial of a shrink may have to pay */

static uint64_t last_step = GS_FOREVER;
static bool interrupted;

bool gs_is_unwinding(void) {
    return last_step != GS_FOREVER;
}

void gs_fail_and_unwind(void) {
    if (gs_is_unwinding())
        return;
    if (gs.settings.debugger || !gs_self)
        gs_fail(NULL);
    gs_capture(NULL);
    last_step = gs_sched.steps + STEPS_TO_UNWIND;
    gs_decide_nothing_more();
    gs.settings.trace = false;
    gs.channel->unwinding = true;
    gs.channel->failed = true;
    gs_end_capture();
    gs_set_busy(gs_self, false);
}

void gs_hurry_unwinding(void) {
    if (interrupted)
        gs_exit_now(1);
    interrupted = true;
    last_step = gs_sched.steps + STEPS_TO_UNWIND;
    gs_signal_own_process(SIGINT);
}

void gs_check_unwinding(void) {
    if (gs_sched.steps > last_step)
        gs_hurry_unwinding();
}

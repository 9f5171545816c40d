/* Finds cycles in the graph of which thread waits for which. If only its owner can release each lock in a
 * cycle, the cycle is a deadlock the moment that it closes, whatever other threads do. But any thread may
 * release a Python lock. So a cycle through a Python lock counts only when no thread can wake at all, which
 * sched/idle.c finds, or when it has lasted for a virtual minute and through thousands of other threads'
 * sleeps. */
#include "runtime/cpython/python.h"
#include "runtime/detect/detect.h"
#include "runtime/sched/holds.h"

#define LASTING (60 * GS_SECOND)
/* Jumps of the clock that a cycle must also outlast, so that one long sleep before a release is no
 * deadlock. */
#define LASTING_JUMPS 4096

static struct gs_thread *loader_owner(void) {
    FOR_EACH_THREAD (thread)
        if (thread->handle && *gs_thread_tid(thread) == *gs_sched.loader_owner)
            return thread;
    return NULL;
}

struct gs_blocker gs_blocker_of(const struct gs_thread *thread) {
    const struct gs_wait *wait = thread->state == GS_BLOCKED ? thread->wait : NULL;
    struct gs_blocker blocker = {.kind = thread->state == GS_LOOSE ? GS_WAIT_UNSEEN : GS_WAIT_NONE};
    if (wait) {
        blocker.kind = wait->kind;
        blocker.object = wait->lock ? wait->lock : wait->object;
        blocker.timed = wait->deadline && wait->deadline != GS_FOREVER;
    } else if (thread->state == GS_RUNNABLE && !gs_can_run(thread)) {
        blocker.kind = GS_WAIT_GIL;
    }

    if (wait && wait->owner) {
        blocker.owner_id = wait->owner(wait);
        blocker.is_shared = true;
        return blocker;
    }
    const struct gs_hold *hold = blocker.object ? gs_hold_find(blocker.object, thread) : NULL;
    if (blocker.kind == GS_WAIT_GIL)
        blocker.owner = gs_gil.holder;
    else if (blocker.kind == GS_WAIT_JOIN)
        blocker.owner = (struct gs_thread *)blocker.object;
    else if (blocker.kind == GS_WAIT_LOADER)
        blocker.owner = loader_owner();
    else if (hold)
        return (struct gs_blocker){blocker.kind,   blocker.object, hold->owner,
                                   hold->owner_id, blocker.timed,  false};
    blocker.owner_id = blocker.owner ? blocker.owner->id : 0;
    return blocker;
}

/* The length of the cycle of untimed waits through `start`, or 0. */
static unsigned cycle_through(const struct gs_thread *start, bool true_owners_only) {
    const struct gs_thread *thread = start;
    for (unsigned length = 1; length <= gs_thread_count; length++) {
        struct gs_blocker blocker = gs_blocker_of(thread);
        if (!blocker.owner || blocker.timed || (true_owners_only && !gs_wait_has_true_owner(blocker.kind)))
            return 0;
        if (blocker.owner == thread && length > 1)
            return 0;
        if ((thread = blocker.owner) == start)
            return length;
    }
    return 0;
}

void gs_report_deadlock(void) {
    if (gs_is_unwinding()) {
        gs_hurry_unwinding();
        return;
    }
    gs_failure_begin(GS_FAIL_DEADLOCK);
    gs_fail(NULL);
}

/* A thread that waits for its own mutex may be using it as a semaphore. A child's deadlock counts only
 * if its parent goes on waiting for it, which the supervisor sees. */
static void blocks(struct gs_thread *self) {
    if (!gs.is_child && cycle_through(self, true) > 1)
        gs_report_deadlock();
}

static void time_jumps(void) {
    static unsigned jumps;
    if (++jumps % LASTING_JUMPS)
        return;
    static uint64_t last_check;
    FOR_EACH_THREAD (thread) {
        bool lasting = thread->state == GS_BLOCKED && thread->since < last_check &&
                       gs_clock.now - thread->since > LASTING;
        unsigned length = lasting ? cycle_through(thread, false) : 0;
        if (length > 1 || (length == 1 && gs_python_of(thread)->collecting))
            gs_report_deadlock();
    }
    last_check = gs_clock.now;
}

const struct gs_detector gs_detector_deadlock = {.blocks = blocks, .time_jumps = time_jumps};

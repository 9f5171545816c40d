/* Fills each part's table of hooks with functions of the parts above it. The tables are constant, so they are
 * whole before any constructor has run, and the optimiser turns each hook into a direct call. */
#include "runtime/detect/detect.h"
#include "runtime/observe/observe.h"
#include "runtime/snapshot/snapshot.h"
#include "runtime/start/start.h"

#define TELL_ONE(name, moment, arguments) \
    if (gs_detector_##name.moment)        \
        gs_detector_##name.moment arguments;
/* Defines a function that passes its arguments on to each detector which wants that moment. */
#define TO_ALL_DETECTORS(moment, parameters, arguments) \
    static void moment parameters {                     \
        GS_DETECTORS(TELL_ONE, moment, arguments)       \
    }

// clang-format off
TO_ALL_DETECTORS(blocks, (struct gs_thread *self), (self))
TO_ALL_DETECTORS(time_jumps, (void), ())
TO_ALL_DETECTORS(will_lock, (struct gs_thread *self, const void *lock, enum gs_wait_kind kind), (self, lock, kind))
TO_ALL_DETECTORS(forgets_lock, (const void *lock), (lock))
TO_ALL_DETECTORS(uses_lock, (const void *object, const char *what), (object, what))
TO_ALL_DETECTORS(allocates_without_gil, (struct gs_thread *self, const char *operation, const void *block),
                 (self, operation, block))
TO_ALL_DETECTORS(frees, (const void *block), (block))
TO_ALL_DETECTORS(collection_starts, (struct gs_thread *self, int generation), (self, generation))
TO_ALL_DETECTORS(collection_stops, (void), ())
// clang-format on

const struct gs_sched_hooks gs_sched_hooks = {
    .after_fork = gs_after_fork,
    .revive = gs_revive,
    .blocks = blocks,
    .idles = gs_look_for_endless_loop,
    .polls = gs_check_unwinding,
    .time_jumps = time_jumps,
    .checkpoint = gs_checkpoint,
    .all_blocked = gs_report_deadlock,
    .sample = gs_sample,
    .keeps_running = gs_spins_inspect,
    .inspect = gs_inspect,
    .answer_request = gs_answer_request,
    .write_frames = gs_python_frames,
};

const struct gs_intercept_hooks gs_intercept_hooks = {
    .spawns = gs_snapshot_if_automatic,
    .exits_badly = gs_check_exit_from_fault,
    .shares_memory = gs_python_watch_shared_stores,
    .log_maps = gs_log_maps,
    .will_lock = will_lock,
    .forgets_lock = forgets_lock,
    .uses_lock = uses_lock,
    .is_own_trap = gs_spins_on_fault,
    .crashes = gs_on_crash,
    .faults = gs_remember_fault,
    .survives_fault = gs_fault_handler_returned,
    .lock_gil_mutex = gs_gil_mutex_lock,
    .unlock_gil_mutex = gs_gil_mutex_unlock,
    .makes_condition = gs_python_on_new_condition,
    .is_interpreter_code = gs_python_contains,
    .interpreter_is_starting = gs_python_is_starting,
};

const struct gs_python_hooks gs_python_hooks = {
    .failure_begin = gs_failure_begin,
    .fail = gs_fail,
    .fail_and_unwind = gs_fail_and_unwind,
    .allocates_without_gil = allocates_without_gil,
    .frees = frees,
    .collection_starts = collection_starts,
    .collection_stops = collection_stops,
    .look_for_dying = gs_look_for_dying,
    .snapshot = gs_snapshot,
    .why_not_forkable = gs_why_not_forkable,
};

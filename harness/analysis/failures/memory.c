/* Objects destroyed twice, memory used after it was freed, and Python entered without the GIL. */
#include "analysis/failures/failures.h"
#include "protocol/names.h"

#include <stdlib.h>
#include <string.h>

static const char *subject(const struct failed_run *run, const char *otherwise) {
    const char *type = log_text(run->channel, run->failure->subject);
    return *type ? type : otherwise;
}

static const char *message(const struct failed_run *run) {
    return log_text(run->channel, run->failure->message);
}

/* The native code that made the mistake, as the subject of a sentence. */
static char *culprit(const struct failed_run *run) {
    const struct frame *own = extension_frame(&run->stack);
    AUTO_FREE char *place = describe_place(&run->stack);
    if (own)
        return describe_frame(own);
    return *place ? format("The native code that runs at %s", place)
                  : copy_text("The code at the top of the stack");
}

/* An object that goes to one of CPython's free lists is destroyed, but not freed. */
static bool was_only_destroyed(const struct failed_run *run) {
    return !run->failure->free_serial || strcmp(message(run), "destroyed") == 0;
}

static void tell_free(struct failed_run *run) {
    const struct gs_failure_record *failure = run->failure;
    AUTO_FREE char *action =
        format("%s the %s", was_only_destroyed(run) ? "destroys" : "frees", subject(run, "object"));
    if (failure->other_thread)
        tell_at(run, failure->other_stack ? failure->other_stack : AT_THE_END, failure->other_thread,
                failure->other_stack, action);
}

/* If a thread other than the main one fails during shutdown, the freed memory is the interpreter's own. The
 * cause is then that the thread was still running. */
static void blame_late_thread(struct failed_run *run) {
    bool late = run->finding.phase >= GS_PHASE_FINALIZE && run->failure->thread != gs_thread_id("0");
    char *cause = late && !unloaded_library(run) ? cause_at_exit(run) : NULL;
    if (cause) {
        free(run->finding.cause);
        run->finding.cause = cause;
    }
}

void name_double_dealloc(struct failed_run *run) {
    sign(run, subject(run, ""), NULL, NULL);
    run->finding.headline = format("%s was %s twice%s", subject(run, "a Python object"),
                                   was_only_destroyed(run) ? "destroyed" : "freed", during_phase(run));
}

void tell_double_dealloc(struct failed_run *run) {
    const struct gs_failure_record *failure = run->failure;
    const char *type = subject(run, "object");
    show_thread(run, failure->thread);
    if (failure->free_serial) {
        tell_free(run);
        tell(run, AT_THE_END, failure->thread, &run->stack, "%s it again",
             was_only_destroyed(run) ? "destroys" : "frees");
        run->finding.cause = cause_without_gil(run);
        return;
    }
    uint32_t first = failure->other_thread;
    if (!first && !(first = thread_that_knows(run, failure->address, failure->thread)))
        first = failure->thread;
    const struct gs_event_record *seen = last_event(run, GS_MARK_DYING, first, failure->address);
    const struct gs_event_record *collection = last_event(run, GS_MARK_GC_START, failure->thread, 0);
    const struct gs_dump_record *dump = log_dump_of(run->channel, first);
    struct stack stack = failure->other_stack || !dump ? stack_of_ref(run->symbols, failure->other_stack)
                                                       : stack_of_dump(run->symbols, dump);
    uint64_t start = collection ? order_of(run, collection) : AT_THE_END;
    uint64_t order = seen && order_of(run, seen) < start ? order_of(run, seen) : start - 1;
    tell(run, order, first, &(struct stack){.python = stack.python}, "drops the last reference to a %s",
         type);
    if (first != failure->thread)
        tell(run, order, first, &(struct stack){.native = stack.native},
             "releases the GIL inside its destructor");
    tell(run, start, failure->thread, &(struct stack){.python = run->stack.python}, "%s",
         first == failure->thread ? "starts a collection inside its destructor"
                                  : "takes the GIL and starts a collection");
    tell(run, AT_THE_END, failure->thread, NULL, "finds the object still tracked, and destroys it again");
    stack_free(&stack);
    show_thread(run, first);
    run->finding.cause = copy_text("The type's tp_dealloc does not call PyObject_GC_UnTrack first.");
}

void name_use_after_free(struct failed_run *run) {
    const struct gs_unload_record *unload = unloaded_library(run);
    const char *phase = run->finding.phase == GS_PHASE_RUN ? " during the run" : during_phase(run);
    AUTO_FREE char *module = culprit_module(run);
    if (unload) {
        AUTO_FREE char *library = portable_module_name(log_text(run->channel, unload->name));
        sign(run, "unloaded", library, NULL);
        run->finding.headline =
            format("%s was used after it had been unloaded,%s", log_text(run->channel, unload->name), phase);
    } else if (*message(run)) {
        sign(run, subject(run, "object"), NULL, NULL);
        run->finding.headline = format("a Python %s was %s after it had been freed,%s",
                                       subject(run, "object"), message(run), phase);
    } else {
        sign(run, "heap", module, innermost_function(&run->stack));
        run->finding.headline =
            run->failure->signal
                ? format("a pointer was read from freed memory and followed,%s", phase)
                : format("%s was used after it had been freed,%s", subject(run, "a lock"), phase);
    }
}

void tell_use_after_free(struct failed_run *run) {
    const struct gs_failure_record *failure = run->failure;
    const struct gs_unload_record *unload = unloaded_library(run);
    AUTO_FREE char *user = culprit(run), *forced = cause_from_forced_events(run);
    char **cause = &run->finding.cause;
    show_thread(run, failure->thread);
    if (unload) {
        const char *library = log_text(run->channel, unload->name);
        AUTO_FREE char *action = format("unloads %s with dlclose()", library);
        tell_at(run, order_of(run, unload), unload->thread, unload->stack, action);
        tell(run, AT_THE_END, failure->thread, &run->stack, "uses its code or data");
        extend(cause,
               "%s still has a pointer into %s. Destroy whatever a library made before closing it, or "
               "never close it (RTLD_NODELETE).",
               user, library);
    } else if (failure->signal && *message(run)) {
        tell_free(run);
        tell(run, AT_THE_END, failure->thread, &run->stack, "uses it");
        *cause = cause_without_gil(run);
        if (!*cause && !extension_frame(&run->stack))
            extend(cause,
                   "The interpreter followed a pointer to the object that no reference backs. Some code has "
                   "released one reference too many, or has lent the pointer without taking one, or the "
                   "type's tp_dealloc does not call PyObject_ClearWeakRefs.");
        else if (!*cause)
            extend(cause,
                   "%s holds a pointer to the object, but no reference. It must take one (Py_INCREF) for as "
                   "long as other code can run.",
                   user);
    } else if (*message(run)) {
        tell_free(run);
        tell(run, AT_THE_END, failure->thread, NULL, "finds that something has written to it since");
        extend(cause, "Some code kept a pointer to the object without a reference, or released one reference "
                      "too many.");
        if (advice_without_gil(run))
            extend(cause, " %s", advice_without_gil(run));
    } else if (!failure->signal) {
        tell(run, AT_THE_END, failure->thread, &run->stack, "uses %s in freed memory",
             subject(run, "a lock"));
        extend(cause,
               "%s uses %s that another thread was free to destroy. Signal before unlocking, and keep the "
               "object alive until every thread is done with it.",
               user, subject(run, "a lock"));
    } else {
        tell(run, AT_THE_END, failure->thread, &run->stack,
             "reads a pointer from freed memory and follows it");
        extend(cause,
               "%s reads memory that has been given to free() or delete. Read it before it is released, or "
               "release it later.",
               user);
    }
    if (forced && failure->signal)
        extend(cause, " %s", forced);
    run->finding.cause_is_general = false;
    blame_late_thread(run);
}

void name_no_gil(struct failed_run *run) {
    AUTO_FREE char *module = culprit_module(run);
    sign(run, module, NULL, NULL);
    if (run->failure->signal)
        run->finding.headline =
            format("Python was entered without the GIL, and crashed%s", during_phase(run));
    else
        run->finding.headline = format("a Python %s was %s without the GIL%s", subject(run, "object"),
                                       message(run), during_phase(run));
}

void tell_no_gil(struct failed_run *run) {
    const struct gs_failure_record *failure = run->failure;
    AUTO_FREE char *user = culprit(run);
    show_thread(run, failure->thread);
    if (failure->other_thread) {
        tell(run, AT_THE_END, failure->other_thread, NULL, "holds the GIL");
        show_thread(run, failure->other_thread);
    }
    tell(run, AT_THE_END, failure->thread, &run->stack, "%s without the GIL",
         failure->signal ? "calls into Python" : "enters Python's allocator");
    run->finding.cause = format(
        "%s uses Python's C API on a thread that does not hold the GIL. Take it there (PyGILState_Ensure); "
        "or, where waiting for it could deadlock, queue the work for a "
        "thread that holds it.",
        user);
    blame_late_thread(run);
}

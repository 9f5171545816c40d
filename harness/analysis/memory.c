/* Objects destroyed twice, memory used after it was freed, and Python entered without the GIL. */
#include "analysis/inquiry.h"
#include "protocol/names.h"

#include <stdlib.h>
#include <string.h>

static const char *subject(const struct inquiry *inquiry, const char *otherwise) {
    const char *type = log_text(inquiry->channel, inquiry->failure->subject);
    return *type ? type : otherwise;
}

static const char *message(const struct inquiry *inquiry) {
    return log_text(inquiry->channel, inquiry->failure->message);
}

/* The native code that made the mistake, as the subject of a sentence. */
static char *culprit(const struct inquiry *inquiry) {
    const struct frame *own =
        own_frame(&(struct frames){inquiry->stack.native.items, count_above_python(&inquiry->stack.native)});
    AUTO_FREE char *place = describe_place(&inquiry->stack);
    if (own)
        return describe_frame(own);
    return *place ? format("The native code that runs at %s", place)
                  : copy_text("The code at the top of the stack");
}

static void tell_free(struct inquiry *inquiry) {
    const struct gs_failure_record *failure = inquiry->failure;
    AUTO_FREE char *action = format("frees the %s", subject(inquiry, "object"));
    if (failure->other_thread)
        tell_at(inquiry, failure->other_stack ? failure->other_stack : AT_THE_END, failure->other_thread,
                failure->other_stack, action);
}

/* What a thread finds freed when it runs into the shutdown is the interpreter itself. */
static void blame_late_thread(struct inquiry *inquiry) {
    bool late = inquiry->finding.phase >= GS_PHASE_FINALIZE && inquiry->failure->thread != gs_thread_id("0");
    char *cause = late && !unloaded_library(inquiry) ? cause_at_exit(inquiry) : NULL;
    if (cause) {
        free(inquiry->finding.cause);
        inquiry->finding.cause = cause;
    }
}

void name_double_dealloc(struct inquiry *inquiry) {
    sign(inquiry, subject(inquiry, ""), NULL, NULL);
    inquiry->finding.headline =
        format("%s was %s twice%s", subject(inquiry, "a Python object"),
               inquiry->failure->free_serial ? "freed" : "destroyed", during_phase(inquiry));
}

void tell_double_dealloc(struct inquiry *inquiry) {
    const struct gs_failure_record *failure = inquiry->failure;
    const char *type = subject(inquiry, "object");
    show_thread(inquiry, failure->thread);
    if (failure->free_serial) {
        tell_free(inquiry);
        tell(inquiry, AT_THE_END, failure->thread, &inquiry->stack, "frees it again");
        return;
    }
    uint32_t first = failure->other_thread;
    if (!first && !(first = thread_that_knows(inquiry, failure->address, failure->thread)))
        first = failure->thread;
    const struct gs_event_record *seen = last_event(inquiry, GS_MARK_DYING, first, failure->address);
    const struct gs_event_record *collection = last_event(inquiry, GS_MARK_GC_START, failure->thread, 0);
    const struct gs_dump_record *dump = log_dump_of(inquiry->channel, first);
    struct stack stack = failure->other_stack || !dump ? stack_of_ref(inquiry->symbols, failure->other_stack)
                                                       : stack_of_dump(inquiry->symbols, dump);
    uint64_t start = collection ? order_of(inquiry, collection) : AT_THE_END;
    uint64_t order = seen && order_of(inquiry, seen) < start ? order_of(inquiry, seen) : start - 1;
    tell(inquiry, order, first, &(struct stack){.python = stack.python}, "drops the last reference to a %s",
         type);
    if (first != failure->thread)
        tell(inquiry, order, first, &(struct stack){.native = stack.native},
             "releases the GIL inside its destructor");
    tell(inquiry, start, failure->thread, &(struct stack){.python = inquiry->stack.python}, "%s",
         first == failure->thread ? "starts a collection inside its destructor"
                                  : "takes the GIL and starts a collection");
    tell(inquiry, AT_THE_END, failure->thread, NULL, "finds the object still tracked, and destroys it again");
    stack_free(&stack);
    show_thread(inquiry, first);
    inquiry->finding.cause =
        format("The type's tp_dealloc does not call PyObject_GC_UnTrack first.%s",
               starts_with(message(inquiry), "pybind11") ? " pybind11 does so from 2.10.4." : "");
}

void name_use_after_free(struct inquiry *inquiry) {
    const struct gs_unload_record *unload = unloaded_library(inquiry);
    const char *phase = inquiry->finding.phase == GS_PHASE_RUN ? " during the run" : during_phase(inquiry);
    AUTO_FREE char *module = culprit_module(inquiry);
    if (unload) {
        AUTO_FREE char *library = portable_module_name(log_text(inquiry->channel, unload->name));
        sign(inquiry, "unloaded", library, NULL);
        inquiry->finding.headline = format("%s was used after it had been unloaded,%s",
                                           log_text(inquiry->channel, unload->name), phase);
    } else if (*message(inquiry)) {
        sign(inquiry, subject(inquiry, "object"), NULL, NULL);
        inquiry->finding.headline = format("a Python %s was %s after it had been freed,%s",
                                           subject(inquiry, "object"), message(inquiry), phase);
    } else {
        sign(inquiry, "heap", module, innermost_function(&inquiry->stack));
        inquiry->finding.headline =
            inquiry->failure->signal
                ? format("a pointer was read from freed memory and followed,%s", phase)
                : format("%s was used after it had been freed,%s", subject(inquiry, "a lock"), phase);
    }
}

void tell_use_after_free(struct inquiry *inquiry) {
    const struct gs_failure_record *failure = inquiry->failure;
    const struct gs_unload_record *unload = unloaded_library(inquiry);
    AUTO_FREE char *user = culprit(inquiry), *forced = cause_from_forced_events(inquiry);
    char **cause = &inquiry->finding.cause;
    show_thread(inquiry, failure->thread);
    if (unload) {
        const char *library = log_text(inquiry->channel, unload->name);
        AUTO_FREE char *action = format("unloads %s with dlclose()", library);
        tell_at(inquiry, order_of(inquiry, unload), unload->thread, unload->stack, action);
        tell(inquiry, AT_THE_END, failure->thread, &inquiry->stack, "uses its code or data");
        extend(cause,
               "%s still has a pointer into %s. Destroy whatever a library made before closing it, or "
               "never close it (RTLD_NODELETE).",
               user, library);
    } else if (failure->signal && *message(inquiry)) {
        tell_free(inquiry);
        tell(inquiry, AT_THE_END, failure->thread, &inquiry->stack, "uses it");
        extend(cause,
               "%s holds a pointer to the object, but no reference. It must take one (Py_INCREF) for as "
               "long as other code can run.",
               user);
    } else if (*message(inquiry)) {
        tell_free(inquiry);
        tell(inquiry, AT_THE_END, failure->thread, NULL, "finds that something has written to it since");
        extend(cause, "Some code kept a pointer to the object without a reference, or released one reference "
                      "too many.");
    } else if (!failure->signal) {
        tell(inquiry, AT_THE_END, failure->thread, &inquiry->stack, "uses %s in freed memory",
             subject(inquiry, "a lock"));
        extend(cause,
               "%s uses %s that another thread was free to destroy. Signal before unlocking, and keep the "
               "object alive until every thread is done with it.",
               user, subject(inquiry, "a lock"));
    } else {
        tell(inquiry, AT_THE_END, failure->thread, &inquiry->stack,
             "reads a pointer from freed memory and follows it");
        extend(cause,
               "%s reads memory that has been given to free() or delete. Read it before it is released, or "
               "release it later%s.",
               user,
               has_function(&inquiry->stack.native, "_Rb_tree_")
                   ? ". Here it steps the iterator of a map or set whose element has been erased"
                   : "");
    }
    if (forced && failure->signal)
        extend(cause, " %s", forced);
    blame_late_thread(inquiry);
}

void name_no_gil(struct inquiry *inquiry) {
    AUTO_FREE char *module = culprit_module(inquiry);
    sign(inquiry, module, NULL, NULL);
    if (inquiry->failure->signal)
        inquiry->finding.headline =
            format("Python was entered without the GIL, and crashed%s", during_phase(inquiry));
    else
        inquiry->finding.headline = format("a Python %s was %s without the GIL%s", subject(inquiry, "object"),
                                           message(inquiry), during_phase(inquiry));
}

void tell_no_gil(struct inquiry *inquiry) {
    const struct gs_failure_record *failure = inquiry->failure;
    AUTO_FREE char *user = culprit(inquiry);
    show_thread(inquiry, failure->thread);
    if (failure->other_thread) {
        tell(inquiry, AT_THE_END, failure->other_thread, NULL, "holds the GIL");
        show_thread(inquiry, failure->other_thread);
    }
    tell(inquiry, AT_THE_END, failure->thread, &inquiry->stack, "%s without the GIL",
         failure->signal ? "calls into Python" : "enters Python's allocator");
    inquiry->finding.cause = format(
        "%s uses Python's C API on a thread that does not hold the GIL. Take it there (PyGILState_Ensure); "
        "or, where waiting for it could deadlock, as in another runtime's finalizer, queue the work for a "
        "thread that holds it.",
        user);
    blame_late_thread(inquiry);
}

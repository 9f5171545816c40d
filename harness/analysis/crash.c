/* Signals, exceptions and exit statuses. */
#include "analysis/inquiry.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

char *culprit_module(const struct inquiry *inquiry) {
    const struct frames *frames = &inquiry->stack.native;
    const char *module = "";
    for (size_t i = 0; i < frames->count; i++) {
        if (is_system_module(frames->items[i].module))
            continue;
        if (!is_interpreter_module(frames->items[i].module))
            return portable_module_name(frames->items[i].module);
        module = "python";
    }
    return copy_text(module);
}

const char *innermost_function(const struct stack *stack) {
    return stack->python.count ? stack->python.items[0].function : "";
}

const struct gs_unload_record *unloaded_library(const struct inquiry *inquiry) {
    const struct gs_unload_record *unload, *last = NULL;
    uint64_t address = inquiry->failure->address;
    FOR_EACH_RECORD (unload, inquiry->channel, GS_REC_UNLOAD)
        if (inquiry->failure->signal == SIGSEGV && address >= unload->start && address < unload->end)
            last = unload;
    return last;
}

/* The pattern is no valid address, so the processor does not say which one it refused. */
static bool followed_freed_pointer(const struct inquiry *inquiry) {
    const uint64_t pattern = GS_PERTURB_WORD;
    if (!inquiry->dump || inquiry->failure->signal_code != SI_KERNEL)
        return false;
    for (size_t i = 0; i < GS_REGISTERS; i++)
        if (inquiry->dump->registers[i] >> 24 == pattern >> 24)
            return true;
    return false;
}

static bool faulted_in_interpreter(const struct inquiry *inquiry) {
    const struct frames *frames = &inquiry->stack.native;
    return inquiry->failure->signal == SIGSEGV && inquiry->failure->address < 4096 && frames->count &&
           is_interpreter_module(frames->items[0].module);
}

void name_crash(struct inquiry *inquiry) {
    struct finding *finding = &inquiry->finding;
    if (unloaded_library(inquiry) || followed_freed_pointer(inquiry)) {
        finding->kind = GS_FAIL_USE_AFTER_FREE;
        name_use_after_free(inquiry);
        return;
    }
    if (inquiry->failure->lacks_gil && faulted_in_interpreter(inquiry)) {
        finding->kind = GS_FAIL_NO_GIL;
        name_no_gil(inquiry);
        return;
    }
    int signal = inquiry->failure->signal ? inquiry->failure->signal : WTERMSIG(inquiry->outcome->status);
    AUTO_FREE char *name =
        sigabbrev_np(signal) ? format("SIG%s", sigabbrev_np(signal)) : format("signal %d", signal);
    AUTO_FREE char *module = culprit_module(inquiry);
    sign(inquiry, name, module, innermost_function(&inquiry->stack));
    finding->headline =
        format("%s %s (%s)%s%s%s", inquiry->failure->head.process ? "a child process" : "the program",
               signal == SIGABRT ? "aborted" : "crashed", name, *module ? " in " : "", module,
               during_phase(inquiry));
    if (signal != SIGSEGV && signal != SIGBUS)
        finding->last_words = find_last_words(inquiry->outcome);
}

/* A thread that Python or an extension started, and that the exit has overtaken. */
static const struct gs_dump_record *straggler(const struct inquiry *inquiry) {
    const struct gs_dump_record *dump, *found = NULL;
    FOR_EACH_RECORD (dump, inquiry->channel, GS_REC_DUMP) {
        bool was_active =
            dump->wait == GS_WAIT_NONE || dump->wait == GS_WAIT_STALL || dump->wait == GS_WAIT_GIL;
        if (dump->thread != gs_thread_id("0") && was_active && (!found || dump == inquiry->dump))
            found = dump;
    }
    return found;
}

char *cause_at_exit(struct inquiry *inquiry) {
    const struct gs_dump_record *late = straggler(inquiry);
    const struct gs_event_record *phase = last_event(inquiry, GS_MARK_PHASE, 0, 0);
    const char *words = inquiry->finding.last_words;
    if (phase && inquiry->finding.phase == GS_PHASE_FINALIZE)
        tell(inquiry, order_of(inquiry, phase), gs_thread_id("0"), NULL, "is finalizing the interpreter");
    if (has_function(&inquiry->stack.native, "pthread_exit"))
        return copy_text(
            "CPython ends a thread that wants the GIL during finalization with pthread_exit(), which "
            "unwinds through C++ code that cannot be unwound. Join the thread before the program "
            "ends, and do not leave it as a daemon.");
    if (!late && !(words && strstr(words, "daemon threads")))
        return NULL;
    AUTO_FREE char *name = late ? thread_name(inquiry, late->thread) : copy_text("A daemon thread");
    if (late)
        show_thread(inquiry, late->thread);
    return format(
        "%s was still at work when the interpreter shut down. Stop it and join it before the program "
        "ends.",
        name);
}

void tell_crash(struct inquiry *inquiry) {
    const struct gs_failure_record *failure = inquiry->failure;
    if (inquiry->dump) {
        show_thread(inquiry, failure->thread);
        if (failure->signal_code > 0 && failure->signal_code != SI_KERNEL)
            tell(inquiry, AT_THE_END, failure->thread, &inquiry->stack, "faults at address 0x%lx",
                 failure->address);
        else
            tell(inquiry, AT_THE_END, failure->thread, &inquiry->stack,
                 failure->signal == SIGABRT ? "aborts" : "crashes");
    }
    if (inquiry->finding.phase >= GS_PHASE_FINALIZE)
        inquiry->finding.cause = cause_at_exit(inquiry);
    if (!inquiry->finding.cause)
        inquiry->finding.cause = cause_from_forced_events(inquiry);
}

void name_exception(struct inquiry *inquiry) {
    const char *type = log_text(inquiry->channel, inquiry->failure->subject);
    const struct frame *frame = inquiry->stack.python.items;
    AUTO_FREE char *module =
        frame ? format("%.*s", (int)strcspn(base_name(frame->file), "."), base_name(frame->file)) : NULL;
    AUTO_FREE char *thread = thread_name(inquiry, inquiry->failure->thread);
    sign(inquiry, type, module, innermost_function(&inquiry->stack));
    inquiry->finding.headline = format("uncaught %s in %s%s", type, thread, during_phase(inquiry));
    inquiry->finding.last_words = copy_text(log_text(inquiry->channel, inquiry->failure->message));
}

void tell_exception(struct inquiry *inquiry) {
    show_thread(inquiry, inquiry->failure->thread);
    tell(inquiry, AT_THE_END, inquiry->failure->thread, &inquiry->stack, "raises %s, which nothing catches",
         log_text(inquiry->channel, inquiry->failure->subject));
    inquiry->finding.cause = cause_from_forced_events(inquiry);
}

void name_exit_status(struct inquiry *inquiry) {
    AUTO_FREE char *status = format("%d", WEXITSTATUS(inquiry->outcome->status));
    sign(inquiry, status, NULL, NULL);
    inquiry->finding.headline = format("the program exited with status %s%s", status, during_phase(inquiry));
    inquiry->finding.last_words = find_last_words(inquiry->outcome);
}

void tell_exit_status(struct inquiry *inquiry) {
    inquiry->finding.cause = cause_from_forced_events(inquiry);
}

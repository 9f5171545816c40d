/* Signals, exceptions and exit statuses. */
#include "analysis/failures/failures.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#define NULL_PAGE 4096 /* a fault below this address is the use of a null pointer */
#define OFFSET_BITS 24 /* low bits of the pattern that adding a field's offset may have changed */
#define TAG_BITS 8     /* high bits of an address that aarch64 ignores */

char *culprit_module(const struct failed_run *run) {
    const struct frames *frames = &run->stack.native;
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

const struct gs_unload_record *unloaded_library(const struct failed_run *run) {
    const struct gs_unload_record *unload, *last = NULL;
    uint64_t address = run->failure->address;
    FOR_EACH_RECORD (unload, run->channel, GS_REC_UNLOAD)
        if (run->failure->signal == SIGSEGV && address >= unload->start && address < unload->end)
            last = unload;
    return last;
}

static bool is_near_freed_pattern(uint64_t address, unsigned tag_bits) {
    return (address ^ GS_PERTURB_WORD) << tag_bits >> tag_bits >> OFFSET_BITS == 0;
}

/* Whether the thread followed a pointer that it read from freed memory. On aarch64 the fault reports the
 * pattern there, without its tag. On x86-64 it reports nothing, and we look for the pattern in the registers.
 */
static bool followed_freed_pointer(const struct failed_run *run) {
    if (is_near_freed_pattern(run->failure->address, TAG_BITS))
        return true;
    if (!run->dump || run->failure->signal_code != SI_KERNEL)
        return false;
    for (size_t i = 0; i < GS_REGISTERS; i++)
        if (is_near_freed_pattern(run->dump->registers[i], 0))
            return true;
    return false;
}

static bool faulted_in_interpreter(const struct failed_run *run) {
    const struct frames *frames = &run->stack.native;
    return run->failure->signal == SIGSEGV && run->failure->address < NULL_PAGE && frames->count &&
           is_interpreter_module(frames->items[0].module);
}

/* glibc has had sigabbrev_np() only since 2.32. */
static char *signal_name(int signal) {
    static const char *const names[] = {NULL,     "HUP",  "INT",    "QUIT", "ILL",   "TRAP", "ABRT", "BUS",
                                        "FPE",    "KILL", "USR1",   "SEGV", "USR2",  "PIPE", "ALRM", "TERM",
                                        "STKFLT", "CHLD", "CONT",   "STOP", "TSTP",  "TTIN", "TTOU", "URG",
                                        "XCPU",   "XFSZ", "VTALRM", "PROF", "WINCH", "POLL", "PWR",  "SYS"};
    return signal > 0 && signal < (int)LENGTH(names) ? format("SIG%s", names[signal])
                                                     : format("signal %d", signal);
}

void name_crash(struct failed_run *run) {
    struct finding *finding = &run->finding;
    if (unloaded_library(run) || followed_freed_pointer(run)) {
        finding->kind = GS_FAIL_USE_AFTER_FREE;
        name_use_after_free(run);
        return;
    }
    if (run->failure->lacks_gil && faulted_in_interpreter(run)) {
        finding->kind = GS_FAIL_NO_GIL;
        name_no_gil(run);
        return;
    }
    int signal = run->failure->signal ? run->failure->signal : WTERMSIG(run->outcome->status);
    AUTO_FREE char *name = signal_name(signal);
    AUTO_FREE char *module = culprit_module(run);
    sign(run, name, module, innermost_function(&run->stack));
    finding->headline = format(
        "%s %s (%s)%s%s%s", run->failure->head.process ? "a child process" : "the program",
        signal == SIGABRT ? "aborted" : "crashed", name, *module ? " in " : "", module, during_phase(run));
    if (signal != SIGSEGV && signal != SIGBUS)
        finding->last_words = find_last_words(run->outcome);
}

/* A thread that Python or an extension started, and that was still active when the program began to exit. */
static const struct gs_dump_record *thread_still_active(const struct failed_run *run) {
    const struct gs_dump_record *dump, *found = NULL;
    FOR_EACH_RECORD (dump, run->channel, GS_REC_DUMP) {
        bool was_active =
            dump->wait == GS_WAIT_NONE || dump->wait == GS_WAIT_STALL || dump->wait == GS_WAIT_GIL;
        if (dump->thread != gs_thread_id("0") && was_active && (!found || dump == run->dump))
            found = dump;
    }
    return found;
}

char *cause_at_exit(struct failed_run *run) {
    const struct gs_dump_record *late = thread_still_active(run);
    const struct gs_event_record *phase = last_event(run, GS_MARK_PHASE, 0, 0);
    const char *words = run->finding.last_words;
    if (phase && run->finding.phase == GS_PHASE_FINALIZE)
        tell(run, order_of(run, phase), gs_thread_id("0"), NULL, "is finalizing the interpreter");
    if (has_function(&run->stack.native, "pthread_exit"))
        return copy_text(
            "CPython ends a thread that wants the GIL during finalization with pthread_exit(), which "
            "unwinds through C++ code that cannot be unwound. Join the thread before the program "
            "ends, and do not leave it as a daemon. If it is a library's own, have the library finish its "
            "work first, or give it no Python object to keep.");
    if (!late && !(words && strstr(words, "daemon threads")))
        return NULL;
    AUTO_FREE char *name = late ? thread_name(run, late->thread) : copy_text("A daemon thread");
    if (late)
        show_thread(run, late->thread);
    return format(
        "%s was still at work when the interpreter shut down. Stop it and join it before the program "
        "ends.",
        name);
}

/* Without a GIL, the interpreter still finds all of a thread's data through its state, which is then NULL. */
static char *cause_from_detached_thread(const struct failed_run *run) {
    const struct frame *caller = extension_frame(&run->stack);
    if (!run->failure->is_detached || !faulted_in_interpreter(run) || !caller)
        return NULL;
    AUTO_FREE char *place = describe_frame(caller);
    return format(
        "%s uses Python's C API on a thread that has no thread state attached. A free-threaded build "
        "needs one wherever other builds need the GIL. Attach it there (PyGILState_Ensure), or move the "
        "call out of Py_BEGIN_ALLOW_THREADS.",
        place);
}

void tell_crash(struct failed_run *run) {
    const struct gs_failure_record *failure = run->failure;
    if (run->dump) {
        show_thread(run, failure->thread);
        if (failure->signal_code > 0 && failure->signal_code != SI_KERNEL)
            tell(run, AT_THE_END, failure->thread, &run->stack, "faults at address 0x%lx", failure->address);
        else
            tell(run, AT_THE_END, failure->thread, &run->stack,
                 failure->signal == SIGABRT ? "aborts" : "crashes");
    }
    if (run->finding.phase >= GS_PHASE_FINALIZE)
        run->finding.cause = cause_at_exit(run);
    else
        run->finding.cause = cause_from_detached_thread(run);
    if (!run->finding.cause)
        run->finding.cause = cause_from_forced_events(run);
}

void name_exception(struct failed_run *run) {
    const char *type = log_text(run->channel, run->failure->subject);
    const struct frame *frame = run->stack.python.items;
    AUTO_FREE char *module =
        frame ? format("%.*s", (int)strcspn(base_name(frame->file), "."), base_name(frame->file)) : NULL;
    AUTO_FREE char *thread = thread_name(run, run->failure->thread);
    sign(run, type, module, innermost_function(&run->stack));
    uint32_t raiser = log_origin(run->channel, run->failure);
    AUTO_FREE char *origin = raiser ? thread_name(run, raiser) : NULL;
    run->finding.headline = format("uncaught %s in %s%s%s%s", type, origin ? origin : "",
                                   origin ? ", raised again in " : "", thread, during_phase(run));
    run->finding.last_words = copy_text(log_text(run->channel, run->failure->message));
}

/* An exception can come from another thread, its origin, as through a future. This takes that thread's frames
 * off the failing stack, and shows them under its name. */
static void tell_origin(struct failed_run *run, uint32_t origin, const char *type) {
    struct finding *finding = &run->finding;
    struct stack first = stack_of_ref(run->symbols, run->failure->other_stack);
    struct frames *whole = &finding->threads->stack.python;
    size_t moved = first.python.count < whole->count ? first.python.count : 0;
    struct stack rest = stack_copy(&(struct stack){.python = {whole->items + moved, whole->count - moved}});
    tell(run, AT_THE_END, origin, &first, "raises %s", type);
    tell(run, AT_THE_END, run->failure->thread, &rest, "raises it again, and nothing catches it");
    stack_free(&finding->threads->stack);
    free(finding->threads->state);
    struct thread_view again = {finding->threads->id, finding->threads->name, copy_text("raised it again"),
                                rest};
    *finding->threads =
        (struct thread_view){origin, thread_name(run, origin), copy_text("raised the exception"), first};
    *APPEND(finding->threads, finding->thread_count) = again;
}

void tell_exception(struct failed_run *run) {
    const char *type = log_text(run->channel, run->failure->subject);
    show_thread(run, run->failure->thread);
    if (log_origin(run->channel, run->failure) && run->finding.thread_count == 1)
        tell_origin(run, log_origin(run->channel, run->failure), type);
    else
        tell(run, AT_THE_END, run->failure->thread, &run->stack, "raises %s, which nothing catches", type);
    run->finding.cause = cause_from_forced_events(run);
}

void name_exit_status(struct failed_run *run) {
    AUTO_FREE char *status = format("%d", WEXITSTATUS(run->outcome->status));
    sign(run, status, NULL, NULL);
    run->finding.headline = format("the program exited with status %s%s", status, during_phase(run));
    run->finding.last_words = find_last_words(run->outcome);
}

void tell_exit_status(struct failed_run *run) {
    run->finding.cause = cause_from_forced_events(run);
}

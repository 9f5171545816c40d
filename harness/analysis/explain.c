#include "analysis/explain.h"
#include "analysis/failures/failures.h"
#include "analysis/hints/hints.h"
#include "analysis/timeline/builder.h"
#include "common/files.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#define OUTPUT_KEPT (256 << 10) /* bytes from the end of each stream */

static const struct {
    void (*name)(struct failed_run *run);
    void (*tell)(struct failed_run *run);
} kinds[GS_FAIL_KINDS] = {
    [GS_FAIL_DOUBLE_DEALLOC] = {name_double_dealloc, tell_double_dealloc},
    [GS_FAIL_USE_AFTER_FREE] = {name_use_after_free, tell_use_after_free},
    [GS_FAIL_NO_GIL] = {name_no_gil, tell_no_gil},
    [GS_FAIL_DEADLOCK] = {name_wait, tell_wait},
    [GS_FAIL_HANG] = {name_wait, tell_wait},
    [GS_FAIL_CRASH] = {name_crash, tell_crash},
    [GS_FAIL_EXCEPTION] = {name_exception, tell_exception},
    [GS_FAIL_EXIT_STATUS] = {name_exit_status, tell_exit_status},
};

static bool timelines_are_wanted;

void want_timelines(void) {
    timelines_are_wanted = true;
}

static struct failed_run begin(const struct outcome *outcome, bool quick) {
    static const struct gs_failure_record none = {.phase = GS_PHASE_RUN};
    const struct gs_failure_record *failure = log_failure(outcome);
    struct failed_run run = {.outcome = outcome,
                             .channel = outcome->channel,
                             .failure = failure ? failure : &none,
                             .dump = failure ? log_dump_of(outcome->channel, failure->thread) : NULL,
                             .symbols = symbols_open(outcome->channel, quick),
                             .keeps_stacks = timelines_are_wanted};
    struct finding *finding = &run.finding;
    finding->kind = failure                              ? failure->kind
                    : outcome->ending != ENDED_BY_ITSELF ? GS_FAIL_HANG
                    : WIFSIGNALED(outcome->status)       ? GS_FAIL_CRASH
                                                         : GS_FAIL_EXIT_STATUS;
    finding->phase = outcome->channel->started ? run.failure->phase : GS_PHASE_IMPORT;
    finding->free_serial = run.failure->free_serial;
    if (run.dump && finding->kind != GS_FAIL_EXCEPTION)
        run.stack = stack_of_dump(run.symbols, run.dump);
    else
        run.stack = stack_of_ref(run.symbols, run.failure->stack);
    if (has_function(&run.stack.native, "__run_exit_handlers") ||
        has_function(&run.stack.native, "__cxa_finalize"))
        finding->phase = GS_PHASE_EXIT;
    kinds[finding->kind].name(&run);
    return run;
}

static struct finding finish(struct failed_run *run) {
    stack_free(&run->stack);
    symbols_close(run->symbols);
    return run->finding;
}

struct finding finding_identify(const struct outcome *outcome) {
    struct failed_run run = begin(outcome, true);
    run.finding.fingerprint = fingerprint_of(&run);
    return finish(&run);
}

bool fails_with(const struct outcome *outcome, const char *id) {
    if (!outcome_failed(outcome))
        return false;
    struct finding finding = finding_identify(outcome);
    bool same = strcmp(finding.signature, id) == 0 || strcmp(finding.fingerprint, id) == 0;
    finding_free(&finding);
    return same;
}

static void sort_story(struct finding *finding) {
    for (size_t i = 1; i < finding->story_count; i++)
        for (size_t j = i; j && finding->story[j].order < finding->story[j - 1].order; j--) {
            struct story_line later = finding->story[j - 1];
            finding->story[j - 1] = finding->story[j];
            finding->story[j] = later;
        }
}

struct finding finding_explain(const struct outcome *outcome) {
    /* Symbols can change which frame counts as the program's own, and must not change the signature. */
    struct finding plain = finding_identify(outcome);
    struct failed_run run = begin(outcome, false);
    struct finding *finding = &run.finding;
    free(finding->signature);
    finding->signature = copy_text(plain.signature);
    finding->fingerprint = copy_text(plain.fingerprint);
    finding_free(&plain);

    kinds[finding->kind].tell(&run);
    tell_forced_events(&run);
    tell_failed_children(&run);
    sort_story(finding);
    add_hints(finding, log_text(run.channel, run.failure->message));
    finding->suspected_timeout = suspect_a_timeout(&run);
    AUTO_FREE char *output = read_tail(outcome->output[0], OUTPUT_KEPT);
    AUTO_FREE char *errors = read_tail(outcome->output[1], OUTPUT_KEPT);
    finding->output = format("--- standard output ---\n%s\n--- standard error ---\n%s", output, errors);
    if (timelines_are_wanted) {
        add_timeline(&run, finding);
        add_excerpts(finding);
    }
    return finish(&run);
}

void finding_retrace(struct finding *finding, const struct outcome *outcome) {
    struct failed_run run = begin(outcome, false);
    add_timeline(&run, finding);
    add_excerpts(finding);
    struct finding again = finish(&run);
    finding_free(&again);
}

void show_race(struct finding *finding) {
    mark_race(finding);
    if (timelines_are_wanted)
        add_excerpts(finding);
}

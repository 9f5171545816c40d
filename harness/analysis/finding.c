#include "analysis/inquiry.h"
#include "common/files.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#define OUTPUT_KEPT (256 << 10) /* of each stream */
#define LAST_WORDS_SEARCHED (16 << 10)
#define LONGEST_LAST_WORDS 300

static const struct {
    void (*name)(struct inquiry *inquiry);
    void (*tell)(struct inquiry *inquiry);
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

/* The last line on standard error, unless a runtime that prints a long report has a line that sums it up. */
char *find_last_words(const struct outcome *outcome) {
    static const char *const leads[] = {"SUMMARY: ", "Fatal Python error: ", "what():  ", "panicked at "};
    AUTO_FREE char *text = read_tail(outcome->output[1], LAST_WORDS_SEARCHED);
    const char *line = NULL;
    for (size_t i = 0; !line && i < LENGTH(leads); i++)
        line = strstr(text, leads[i]);
    for (size_t end = strlen(text); end && strchr("\r\n ", text[end - 1]);)
        text[--end] = 0;
    if (!line)
        line = strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;
    size_t length = strcspn(line, "\r\n");
    return length ? format("%.*s", length < LONGEST_LAST_WORDS ? (int)length : LONGEST_LAST_WORDS, line)
                  : NULL;
}

static struct inquiry begin(const struct outcome *outcome, bool quick) {
    static const struct gs_failure_record none = {.phase = GS_PHASE_RUN};
    const struct gs_failure_record *failure = log_failure(outcome);
    struct inquiry inquiry = {.outcome = outcome,
                              .channel = outcome->channel,
                              .failure = failure ? failure : &none,
                              .dump = failure ? log_dump_of(outcome->channel, failure->thread) : NULL,
                              .symbols = symbols_open(outcome->channel, quick)};
    struct finding *finding = &inquiry.finding;
    finding->kind = failure                              ? failure->kind
                    : outcome->ending != ENDED_BY_ITSELF ? GS_FAIL_HANG
                    : WIFSIGNALED(outcome->status)       ? GS_FAIL_CRASH
                                                         : GS_FAIL_EXIT_STATUS;
    finding->phase = outcome->channel->started ? inquiry.failure->phase : GS_PHASE_IMPORT;
    finding->free_serial = inquiry.failure->free_serial;
    if (inquiry.dump && finding->kind != GS_FAIL_EXCEPTION)
        inquiry.stack = stack_of_dump(inquiry.symbols, inquiry.dump);
    else
        inquiry.stack = stack_of_ref(inquiry.symbols, inquiry.failure->stack);
    if (has_function(&inquiry.stack.native, "__run_exit_handlers") ||
        has_function(&inquiry.stack.native, "__cxa_finalize"))
        finding->phase = GS_PHASE_EXIT;
    kinds[finding->kind].name(&inquiry);
    return inquiry;
}

static struct finding finish(struct inquiry *inquiry) {
    stack_free(&inquiry->stack);
    symbols_close(inquiry->symbols);
    return inquiry->finding;
}

struct finding finding_identify(const struct outcome *outcome) {
    struct inquiry inquiry = begin(outcome, true);
    inquiry.finding.fingerprint = fingerprint_of(&inquiry);
    return finish(&inquiry);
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
    struct inquiry inquiry = begin(outcome, false);
    struct finding *finding = &inquiry.finding;
    free(finding->signature);
    finding->signature = copy_text(plain.signature);
    finding->fingerprint = copy_text(plain.fingerprint);
    finding_free(&plain);

    kinds[finding->kind].tell(&inquiry);
    tell_forced_events(&inquiry);
    sort_story(finding);
    finding->suspected_timeout = suspect_a_timeout(&inquiry);
    AUTO_FREE char *output = read_tail(outcome->output[0], OUTPUT_KEPT);
    AUTO_FREE char *errors = read_tail(outcome->output[1], OUTPUT_KEPT);
    finding->output = format("--- standard output ---\n%s\n--- standard error ---\n%s", output, errors);
    if (timelines_are_wanted()) {
        add_timeline(&inquiry, finding);
        add_excerpts(finding);
    }
    return finish(&inquiry);
}

void finding_retrace(struct finding *finding, const struct outcome *outcome) {
    struct inquiry inquiry = begin(outcome, false);
    add_timeline(&inquiry, finding);
    add_excerpts(finding);
    struct finding again = finish(&inquiry);
    finding_free(&again);
}

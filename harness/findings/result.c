/* The verdict on a target, and on all of them. */
#include "findings/finding.h"

#include <stdlib.h>
#include <string.h>

#define MOST_WARNINGS 32 /* More would bury the verdict. */
#define MOST_NOTES 8     /* of each kind */

const char *const team_result_names[] = {"untried", "passed", "not-atomic", "failed"};

bool target_failed(const struct target_result *target, bool strict) {
    for (size_t i = 0; i < target->finding_count; i++)
        if (!target->findings[i].ignored)
            return true;
    return strict && target->warning_count;
}

bool target_as_expected(const struct target_result *target, bool strict) {
    return target->expect == EXPECT_ANY ||
           target_failed(target, strict) == (target->expect == EXPECT_FAILURE);
}

enum exit_status result_status(const struct result *result) {
    enum exit_status status = EXIT_AS_EXPECTED;
    if (result->interrupted)
        return EXIT_INTERRUPTED;
    for (const struct target_result *target = result->targets;
         target < result->targets + result->target_count; target++) {
        if (target->skipped.message)
            status = status == EXIT_USAGE ? status : target->skipped.status;
        else if (!target_as_expected(target, result->strict))
            return EXIT_UNEXPECTED;
    }
    return status;
}

void add_warning(struct target_result *result, enum gs_warning_kind kind, const char *summary) {
    for (size_t i = 0; i < result->warning_count; i++)
        if (strcmp(result->warnings[i].summary, summary) == 0)
            return;
    if (result->warning_count < MOST_WARNINGS)
        *APPEND(result->warnings, result->warning_count) = (struct warning){kind, copy_text(summary), NULL};
}

void add_note(struct target_result *target, enum gs_note_kind kind, const char *summary, ...) {
    va_list arguments;
    va_start(arguments, summary);
    AUTO_FREE char *text = format_list(summary, arguments);
    va_end(arguments);
    size_t alike = 0;
    for (size_t i = 0; i < target->note_count; i++) {
        if (strcmp(target->notes[i].summary, text) == 0)
            return;
        alike += target->notes[i].kind == kind;
    }
    if (alike < MOST_NOTES)
        *APPEND(target->notes, target->note_count) = (struct note){kind, copy_text(text)};
}

bool has_note(const struct target_result *target, enum gs_note_kind kind) {
    for (size_t i = 0; i < target->note_count; i++)
        if (target->notes[i].kind == kind)
            return true;
    return false;
}

void forget_runs(struct target_result *target) {
    size_t kept = 0;
    for (struct note *note = target->notes; note < target->notes + target->note_count; note++)
        if (note->kind == GS_NOTE_SETTING || note->kind == GS_NOTE_DISMISSED)
            target->notes[kept++] = *note;
        else
            free(note->summary);
    target->note_count = kept;
    while (target->warning_count)
        free(target->warnings[--target->warning_count].summary);
    target->runs = target->finalized_runs = target->chaos_runs = target->schedules = target->choices = 0;
    target->native_runs = target->native_conflicts = target->native_conflicts_tried = 0;
    target->python_conflicts = target->python_conflicts_tried = 0;
    target->range_count = target->collection_sites = 0;
}

/* Jobs finish nearly in order, so the ranges stay few. */
void add_run_number(struct target_result *target, uint64_t number, uint64_t step) {
    size_t at = target->range_count;
    APPEND(target->ranges, target->range_count);
    struct run_range *ranges = target->ranges;
    for (; at && ranges[at - 1].first > number; at--)
        ranges[at] = ranges[at - 1];
    ranges[at] = (struct run_range){number, number, step};
    size_t last = 0;
    for (size_t i = 1; i < target->range_count; i++) {
        if (ranges[last].last + step == ranges[i].first)
            ranges[last].last = ranges[i].last;
        else
            ranges[++last] = ranges[i];
    }
    target->range_count = last + 1;
}

void target_result_free(struct target_result *target) {
    for (struct warning *warning = target->warnings; warning < target->warnings + target->warning_count;
         warning++) {
        if (warning->finding)
            finding_free(warning->finding);
        free(warning->finding);
        free(warning->summary);
    }
    strings_free(&target->teams.called);
    strings_free(&target->teams.uncalled);
    free(target->teams.items);
    for (size_t i = 0; i < target->finding_count; i++)
        finding_free(&target->findings[i]);
    for (size_t i = 0; i < target->note_count; i++)
        free(target->notes[i].summary);
    free(target->notes);
    free(target->made_by);
    void *owned[] = {target->name,           target->variant,  target->skipped.message,
                     target->python_version, target->why_cold, target->note,
                     target->warnings,       target->findings, target->ranges};
    for (size_t i = 0; i < LENGTH(owned); i++)
        free(owned[i]);
    *target = (struct target_result){0};
}

void result_free(struct result *result) {
    for (size_t i = 0; i < result->target_count; i++)
        target_result_free(&result->targets[i]);
    free(result->targets);
    free(result->campaign);
    free(result->held);
    *result = (struct result){0};
}

/* The verdict on a target, and on all of them. */
#include "analysis/finding.h"

#include <stdlib.h>

const char *const expectation_names[] = {"clean", "failure", "any"};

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

void finding_free(struct finding *finding) {
    for (size_t i = 0; i < finding->story_count; i++) {
        free(finding->story[i].thread);
        free(finding->story[i].action);
        free(finding->story[i].place);
    }
    for (size_t i = 0; i < finding->thread_count; i++) {
        free(finding->threads[i].name);
        free(finding->threads[i].state);
        stack_free(&finding->threads[i].stack);
    }
    void *owned[] = {finding->signature, finding->headline, finding->last_words,
                     finding->story,     finding->cause,    finding->threads,
                     finding->output,    finding->replay,   finding->output_file};
    for (size_t i = 0; i < LENGTH(owned); i++)
        free(owned[i]);
    *finding = (struct finding){0};
}

void target_result_free(struct target_result *target) {
    for (size_t i = 0; i < target->warning_count; i++)
        free(target->warnings[i].summary);
    for (size_t i = 0; i < target->finding_count; i++)
        finding_free(&target->findings[i]);
    void *owned[] = {target->name,     target->variant, target->skipped.message, target->python_version,
                     target->why_cold, target->note,    target->warnings,        target->findings};
    for (size_t i = 0; i < LENGTH(owned); i++)
        free(owned[i]);
    *target = (struct target_result){0};
}

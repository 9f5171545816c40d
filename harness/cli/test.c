/* The command with no name: tests a program, or each variant of a scenario. */
#include "cli/cli.h"
#include "imports/imports.h"
#include "report/report.h"
#include "target/scenario.h"

#include <stdlib.h>
#include <string.h>

static double started;

__attribute__((constructor)) static void note_start(void) {
    started = seconds_now();
}

struct target_result *begin_target(struct result *result, const struct options *options,
                                   const struct target *target) {
    if (!result->held_count)
        begin_shard(result, options);
    struct target_result *entry = APPEND(result->targets, result->target_count);
    entry->name = copy_text(target->name);
    entry->variant = copy_text(target->spec.variant);
    entry->expect = options->expect == EXPECT_UNSTATED ? target->expect : options->expect;
    result->strict = options->strict;
    return entry;
}

void end_target(const struct result *result, const struct target_result *target) {
    clear_progress();
    print_target(target->skipped.message && !target->finding_count ? stderr : stdout, target, result->strict);
    flush_standard_output();
}

enum exit_status finish_result(const struct options *options, struct result *result) {
    result->seconds = seconds_now() - started;
    result->interrupted = interrupted;
    if (result->held_count)
        result->held->finished = !interrupted;
    write_reports(options, result);
    enum exit_status status = result_status(result);
    result_free(result);
    return status == EXIT_AS_EXPECTED && a_file_was_lost() ? EXIT_USAGE : status;
}

void show_campaign_progress(const struct target_result *so_far, const char *activity) {
    AUTO_FREE char *label = target_label(so_far->name, so_far->variant);
    show_progress(label, activity, so_far->runs, so_far->seconds);
    write_interim_result_if_due(so_far);
}

static void test_one(const struct options *options, const struct spec *spec, struct result *result) {
    struct problem problem = {0};
    struct target target;
    bool prepared = target_prepare(spec, options->search.out, &target, &problem);
    struct target_result *entry = begin_target(result, options, &target);
    entry->skipped = problem;
    if (prepared && options->command == find_command("fuzz"))
        fuzz_target(options, &target, entry);
    else if (prepared)
        search_target(&target, &options->search, entry);
    blame_limits(entry);
    end_target(result, entry);
    target_free(&target);
}

static void test_scenario(struct options *options, struct result *result) {
    struct problem problem = {0};
    struct scenario scenario;
    struct spec *spec = &options->spec;
    if (!scenario_load(spec->words.items[0], &scenario, &problem) ||
        (spec->variant && !scenario_variant(&scenario, spec->variant, &problem)))
        die(problem.status, "%s", problem.message);
    if (!scenario.built_in) {
        strings_free(&spec->words);
        strings_add(&spec->words, "%s", scenario.folder);
        spec->python = spec->python ? spec->python : active_interpreter();
    }
    size_t index;
    json_t *variant;
    if (spec->variant)
        test_one(options, spec, result);
    else
        json_array_foreach (scenario.variants, index, variant) {
            struct spec one = *spec;
            one.variant = (char *)variant_text(variant, "name");
            if (!interrupted && !json_is_true(json_object_get(variant, "optional")))
                test_one(options, &one, result);
        }
    scenario_free(&scenario);
}

enum exit_status test_targets(struct options *options) {
    struct result result = {0};
    check_writable("--out", options->search.out, true);
    options->search.progress = show_campaign_progress;
    if (options->spec.kind == TARGET_SCENARIO) {
        test_scenario(options, &result);
    } else {
        if (!options->spec.python && options->spec.kind != TARGET_PROGRAM)
            options->spec.python = active_interpreter();
        test_one(options, &options->spec, &result);
    }
    return finish_result(options, &result);
}

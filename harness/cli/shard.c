/* What makes a result file one shard of a campaign: it says which campaign, and it is written now and then
 * while the search goes on, so that even SIGKILL leaves a valid one. */
#include "cli/cli.h"
#include "protocol/names.h"
#include "report/report.h"

#include <stdlib.h>
#include <sys/stat.h>

#define INTERIM_SECONDS 1.0

static struct {
    const struct result *result;
    const char *path; /* NULL if only the final result is written */
    double start, due;
} interim;

/* The options that decide what each run is, which all shards must have in common. Folders and the time
 * allowed are left out, since they may differ between machines. */
static char *describe_campaign(const struct options *options) {
    const struct search *search = &options->search;
    const struct spec *spec = &options->spec;
    char *text = format("%s%s--seed %lu", options->command ? options->command->name : "",
                        options->command ? " " : "", search->seed);
    const struct {
        const char *name;
        double value;
        bool given;
    } numbers[] = {{"runs", (double)search->runs, search->runs != 0},
                   {"gc-threshold", search->gc_threshold, search->gc_threshold != 0},
                   {"cpus", search->settings.cpus, options->cpus_given},
                   {"threads", spec->threads, spec->threads >= 0},
                   {"native-threads", spec->native_threads, spec->native_threads >= 0},
                   {"max-stall", (double)search->settings.max_stall / 1e6, true}};
    const char *const choices[][2] = {
        {"mode ", search->mode == MODE_UNSTATED ? NULL
                  : search->mode == MODE_CHAOS  ? "chaos"
                                                : "controlled"},
        {"native-races ", search->native_races == NATIVE_RACES_UNSTATED ? NULL
                          : search->native_races == NATIVE_RACES_ON     ? "on"
                                                                        : "off"},
        {"strategy ", search->strategy ? gs_strategy_names[search->strategy] : NULL},
        {"finalize ", search->finalize == FINALIZE_UNSTATED ? NULL : finalize_names[search->finalize]},
        {"expect ", options->expect == EXPECT_UNSTATED ? NULL : expectation_names[options->expect]},
        {"variant ", spec->variant},
        {"real-time", search->settings.real_time ? "" : NULL},
        {"no-follow", search->settings.no_follow ? "" : NULL},
        {spec->snapshot == SNAPSHOT_NONE ? "no-snapshot" : "manual-snapshot", spec->snapshot ? "" : NULL}};
    for (size_t i = 0; i < LENGTH(numbers); i++)
        if (numbers[i].given)
            extend(&text, " --%s %.15g", numbers[i].name, numbers[i].value);
    for (size_t i = 0; i < LENGTH(choices); i++)
        if (choices[i][1])
            extend(&text, " --%s%s", choices[i][0], choices[i][1]);
    for (size_t i = 0; i < spec->preload.count; i++)
        extend(&text, " --preload %s", spec->preload.items[i]);
    extend(&text, "%s",
           spec->kind == TARGET_SCENARIO  ? " --scenario"
           : spec->kind == TARGET_MODULE  ? " -m"
           : spec->kind == TARGET_PROGRAM ? " --"
                                          : "");
    for (size_t i = 0; i < spec->words.count; i++) {
        AUTO_FREE char *word = shell_quote(i ? spec->words.items[i] : base_name(spec->words.items[i]));
        extend(&text, " %s", word);
    }
    return text;
}

void begin_shard(struct result *result, const struct options *options) {
    struct stat file;
    result->campaign = describe_campaign(options);
    result->seed = options->search.seed;
    result->shards = options->search.shards;
    *APPEND(result->held, result->held_count) = (struct shard){options->search.shard + 1, false};
    /* A pipe or a terminal gets one document, at the end. */
    bool replaceable = options->json && (lstat(options->json, &file) != 0 || S_ISREG(file.st_mode));
    interim.path = replaceable ? options->json : NULL;
    interim.result = result;
    interim.start = seconds_now();
}

void write_interim_result_if_due(const struct target_result *so_far) {
    if (!interim.path || !interim.result->target_count || seconds_now() < interim.due)
        return;
    struct problem problem = {0};
    struct result result = *interim.result;
    AUTO_FREE struct target_result *targets =
        duplicate(result.targets, result.target_count * sizeof *targets);
    targets[result.target_count - 1] = *so_far;
    result.targets = targets;
    result.interrupted = true;
    result.seconds = seconds_now() - interim.start;
    json_t *document = result_to_json(&result);
    write_json_file(interim.path, document, &problem); /* the last write reports what is wrong */
    json_decref(document);
    free(problem.message);
    interim.due = seconds_now() + INTERIM_SECONDS;
}

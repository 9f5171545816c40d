/* A series: many short campaigns on one program, which is started once and goes from snapshot to snapshot.
 * The pytest plugin is the only caller, and its series.py is the other end.
 *
 * Each line of standard input is a JSON object that asks for one campaign at the program's next snapshot. The
 * answer is a result file on one line. A series only detects failures. It saves their schedules as they
 * happened, but those are no replays: a new process could not repeat how the template came to its state. */
#include "cli/cli.h"

#include <stdlib.h>

static struct search search_for(const char *line, const struct options *options, struct worker *template) {
    struct search search = options->search;
    json_int_t seed, runs;
    int keeps_going, exits;
    json_t *order = json_loads(line, 0, NULL);
    if (json_unpack(order, "{sI sI sF sF sb sb}", "seed", &seed, "runs", &runs, "seconds", &search.seconds,
                    "timeout", &search.limits.timeout, "keep_going", &keeps_going, "exits", &exits) != 0)
        die(EXIT_USAGE, "pytest-series is a part of the pytest plugin, and is not run by hand");
    json_decref(order);
    search.seed = seed;
    search.runs = runs;
    search.keep_going = keeps_going;
    if (!exits && search.finalize != FINALIZE_ALWAYS)
        search.finalize = FINALIZE_NEVER;
    search.jobs = 1;
    search.only_detect = search.never_late = true;
    search.template = template;
    return search;
}

static void answer(struct target *target, const struct search *search) {
    struct result result = {0};
    struct target_result *entry = APPEND(result.targets, result.target_count);
    entry->name = copy_text(target->name);
    entry->expect = EXPECT_CLEAN;
    run_campaign(target, search, &seeded_source, entry);
    json_t *document = result_to_json(&result);
    json_dumpf(document, stdout, JSON_COMPACT);
    putchar('\n');
    flush_standard_output();
    json_decref(document);
    result_free(&result);
}

enum exit_status series_command_main(struct options *options) {
    struct problem problem = {0};
    struct target target;
    if (options->spec.kind != TARGET_MODULE)
        die(EXIT_USAGE, "pytest-series is a part of the pytest plugin, and is not run by hand");
    if (!target_prepare(&options->spec, options->search.out, &target, &problem))
        die(problem.status, "%s", problem.message);
    struct gs_settings settings = settings_for(&target.spec, options->search.settings);
    struct worker *template = worker_new(&target, &settings, claim_processor(0));
    AUTO_FREE char *line = NULL;
    for (size_t size = 0; !interrupted && getline(&line, &size, stdin) > 0;) {
        struct search search = search_for(line, options, template);
        worker_move_on(template);
        answer(&target, &search);
    }
    worker_free(template);
    target_free(&target);
    return interrupted ? EXIT_INTERRUPTED : EXIT_AS_EXPECTED;
}

/* stress fuzz --corpus DIR TARGET. A libFuzzer binary that is run by hand starts this command too, with a
 * socket in the place of the corpus. */
#include "cli/cli.h"
#include "target/scenario.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static void check_one_variant(const struct spec *spec) {
    struct problem problem = {0};
    struct scenario scenario;
    if (spec->kind != TARGET_SCENARIO || spec->variant)
        return;
    if (scenario_load(spec->words.items[0], &scenario, &problem) && json_array_size(scenario.variants) > 1)
        die(EXIT_USAGE, "a libFuzzer binary tests one variant at a time: add --variant NAME");
    free(problem.message);
    scenario_free(&scenario);
}

/* Our exit status tells the binary whether its last input crashed, and the budget is its own affair. */
static void serve_libfuzzer(struct options *options, int link) {
    if (options->fuzz.corpus || options->search.runs || options->search.seconds || options->search.shards > 1)
        die(EXIT_USAGE, "a libFuzzer binary takes a folder, -runs and -max_total_time before the --, in the "
                        "place of --corpus, --runs, --time and --shard");
    check_one_variant(&options->spec);
    unsetenv(GS_FUZZ_LINK_VARIABLE);
    fcntl(link, F_SETFD, FD_CLOEXEC);
    options->fuzz.link = link;
    options->search.jobs = 1;
    options->search.runs = INT64_MAX;
    if (options->expect == EXPECT_UNSTATED)
        options->expect = EXPECT_CLEAN;
}

void fuzz_target(const struct options *options, struct target *target, struct target_result *entry) {
    const char *corpus = options->fuzz.corpus;
    struct search search = options->search;
    if (!corpus)
        search.progress = NULL; /* the terminal is libFuzzer's */
    if (target->imports.count)
        refuse(&entry->skipped, EXIT_USAGE, "it searches import orders, and has no schedule to fuzz");
    else if (corpus && !make_folders(corpus))
        refuse(&entry->skipped, EXIT_USAGE, "--corpus: cannot make the folder %s: %m", corpus);
    else if (!corpus || build_libfuzzer(&entry->skipped))
        run_fuzz_campaign(target, &search, &options->fuzz, entry);
}

enum exit_status fuzz_command_main(struct options *options) {
    const struct search *search = &options->search;
    const char *link = getenv(GS_FUZZ_LINK_VARIABLE), *corpus = options->fuzz.corpus;
    if (!options->spec.words.count)
        die(EXIT_USAGE, "fuzz needs a target: a script, -m MODULE, -- PROGRAM or --scenario NAME");
    if (search->mode == MODE_CHAOS || search->strategy || search->gc_threshold)
        die(EXIT_USAGE,
            "--mode chaos, --strategy and --gc-threshold do not go with fuzz, whose inputs decide");
    if (link)
        serve_libfuzzer(options, atoi(link));
    else if (!corpus || !*corpus)
        die(EXIT_USAGE, "fuzz needs --corpus DIR, a folder in which to keep inputs");
    else
        check_writable("--corpus", corpus, true);
    return test_targets(options);
}

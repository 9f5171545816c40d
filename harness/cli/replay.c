/* stress replay [--gdb | --search] FILE */
#include "campaign/imports.h"
#include "cli/cli.h"

#include <stdlib.h>
#include <string.h>

#define SEARCH_RUNS 2000

/* A replay made on another machine names folders and an interpreter that may be elsewhere here. */
static void adapt_to_this_machine(struct spec *spec, const struct spec *here) {
    if (!spec->directory || !is_folder(spec->directory)) {
        free(spec->directory);
        spec->directory = copy_text(here->directory);
    }
    if (here->python || (spec->python && !is_file(spec->python))) {
        char *active = here->python ? copy_text(here->python) : active_interpreter();
        if (active) {
            free(spec->python);
            spec->python = active;
        }
    }
}

static void search_near(const struct options *options, const struct replay *replay, struct target *target,
                        struct target_result *entry) {
    struct schedule near = replay_schedule(replay, false);
    struct search search = options->search;
    search.settings = replay->settings;
    search.near = &near;
    search.progress = show_campaign_progress;
    search.mode = replay->settings.chaos ? MODE_CHAOS : MODE_CONTROLLED;
    if (!search.runs && !search.seconds) {
        search.runs = SEARCH_RUNS;
        search.seconds = DEFAULT_SECONDS;
    }
    if (search.finalize == FINALIZE_UNSTATED && replay->plan.finalize == GS_FINALIZE_NEVER)
        search.finalize = FINALIZE_NEVER;
    run_campaign(target, &search, entry);
    schedule_free(&near);
}

static void follow(const struct options *options, const struct replay *replay, const struct target *target,
                   struct target_result *entry) {
    double start = seconds_now();
    replay_run(replay, target, options->debugger, entry);
    entry->seconds = seconds_now() - start;
    for (struct finding *finding = entry->findings; finding < entry->findings + entry->finding_count;
         finding++) {
        explain_imports(replay, target, finding);
        finding->replay = copy_text(options->spec.words.items[0]);
        finding->first_seconds = entry->seconds;
        finding->ignored = finding_is_listed(finding, &options->search.ignored);
    }
}

enum exit_status replay_command_main(struct options *options) {
    struct problem problem = {0};
    struct result result = {0};
    struct replay replay;
    struct target target;
    AUTO_FREE char *debugger = find_program("gdb");
    if (options->spec.words.count != 1)
        die(EXIT_USAGE, "replay takes one replay file");
    if (!replay_read(options->spec.words.items[0], &replay, &problem))
        die(problem.status, "%s", problem.message);
    if (options->debugger && !debugger)
        die(EXIT_CANNOT_TEST, "gdb is not installed: sudo apt-get install gdb");
    if (options->search.limits.timeout)
        replay.limits.timeout = options->search.limits.timeout;
    adapt_to_this_machine(&replay.spec, &options->spec);

    bool prepared = target_prepare(&replay.spec, options->search.out, &target, &problem);
    target.expect = EXPECT_CLEAN;
    struct target_result *entry = begin_target(&result, options, &target);
    if (!prepared)
        entry->skipped = (struct problem){EXIT_CANNOT_TEST, problem.message};
    else if (options->search_near)
        search_near(options, &replay, &target, entry);
    else
        follow(options, &replay, &target, entry);
    /* The file is sound, so whatever stands in the way is for `git bisect run` to skip. */
    entry->skipped.status = EXIT_CANNOT_TEST;
    end_target(&result, entry);
    target_free(&target);
    replay_free(&replay);
    return finish_result(options, &result);
}

/* stress replay [--here] [--gdb | --search] FILE */
#include "cli/cli.h"
#include "imports/imports.h"

#include <stdlib.h>
#include <string.h>

#define SEARCH_RUNS 2000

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
    search_target(target, &search, entry);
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
    if (options->cpus_given)
        replay.settings.cpus = options->search.settings.cpus;
    AUTO_FREE char *remark = place_replay(&replay.spec, options);
    add_inputs_of(&replay.spec);
    prepare_reports(options);
    announce_replay(&replay.spec, remark);

    bool prepared = target_prepare(&replay.spec, options->search.out, &target, &problem);
    target.expect = EXPECT_CLEAN;
    struct target_result *entry = begin_target(&result, options, &target);
    if (remark)
        add_note(entry, GS_NOTE_OTHER, "%s", remark);
    if (!prepared)
        entry->skipped = (struct problem){EXIT_CANNOT_TEST, problem.message};
    else if (options->search_near)
        search_near(options, &replay, &target, entry);
    else
        follow(options, &replay, &target, entry);
    blame_limits(entry);
    /* The file is sound, so whatever stands in the way is for `git bisect run` to skip. */
    entry->skipped.status = EXIT_CANNOT_TEST;
    end_target(&result, entry);
    target_free(&target);
    replay_free(&replay);
    return finish_result(options, &result);
}

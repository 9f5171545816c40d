/* stress merge RESULT.json... */
#include "cli/cli.h"
#include "report/result_file.h"

enum exit_status merge_command_main(struct options *options) {
    struct problem problem = {0};
    struct result merged;
    if (!options->spec.words.count)
        die(EXIT_USAGE, "merge takes the result files that the shards wrote with --json");
    if (!result_merge(&options->spec.words, &merged, &problem))
        die(problem.status, "%s", problem.message);
    merged.strict |= options->strict;
    for (struct target_result *target = merged.targets; target < merged.targets + merged.target_count;
         target++) {
        if (options->expect != EXPECT_UNSTATED)
            target->expect = options->expect;
        for (struct finding *finding = target->findings; finding < target->findings + target->finding_count;
             finding++)
            finding->ignored |= finding_is_listed(finding, &options->search.ignored);
        end_target(&merged, target);
    }
    AUTO_FREE char *gaps = describe_gaps(&merged);
    printf("Merged %zu of %u shard%s.\n%s", merged.held_count, merged.shards, plural(merged.shards),
           gaps ? gaps : "");
    flush_standard_output();
    write_reports(options, &merged);
    enum exit_status status = merged_status(&merged);
    result_free(&merged);
    return status;
}

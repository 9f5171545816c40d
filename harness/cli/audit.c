/* stress audit MODULE... */
#include "audit/audit.h"
#include "cli/cli.h"

#include <unistd.h>

static struct target_result *begin_type(struct result *result, const void *options, const char *name) {
    return begin_target(result, options, &(struct target){.name = (char *)name});
}

enum exit_status audit_command_main(struct options *options) {
    struct search search = options->search;
    if (!options->spec.words.count)
        die(EXIT_USAGE, "audit takes the modules to test");
    if (options->factory && (!is_file(options->factory) || access(options->factory, R_OK) != 0))
        die(EXIT_USAGE, "--factory: cannot read the file %s", options->factory);
    if (options->calls_from && access(options->calls_from, R_OK) != 0)
        die(EXIT_USAGE, "--calls-from: cannot read %s", options->calls_from);
    if (search.shards > 1)
        die(EXIT_USAGE, "--shard does not go with audit; give each machine its own modules");
    check_writable("--out", search.out, true);
    struct problem problem = {0};
    if (options->fuzz.corpus) {
        check_writable("--corpus", options->fuzz.corpus, true);
        if (!build_libfuzzer(&problem))
            die(problem.status, "%s", problem.message);
    }
    if (!options->spec.python)
        options->spec.python = active_interpreter();
    struct audit audit = {.spec = &options->spec,
                          .search = search,
                          .factory = options->factory,
                          .calls_from = options->calls_from,
                          .corpus = options->fuzz.corpus,
                          .strict = options->strict,
                          .caller = options,
                          .begin_entry = begin_type,
                          .show_entry = end_target,
                          .review = blame_limits};
    run_audit(&audit);
    flush_standard_output();
    return finish_result(options, &audit.result);
}

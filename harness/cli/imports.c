/* stress imports MODULE... */
#include "cli/cli.h"

enum exit_status imports_command_main(struct options *options) {
    if (!options->spec.words.count || options->spec.kind != TARGET_SCRIPT)
        die(EXIT_USAGE, "imports takes the names of modules, as in: imports numpy torch");
    options->spec.kind = TARGET_IMPORTS;
    return test_targets(options);
}

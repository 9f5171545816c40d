#include "cli/cli.h"

#include <string.h>

static const struct command commands[] = {
    {"replay", replay_command_main, TAKES_FILES, true},
    {"imports", imports_command_main, TAKES_MODULES, true},
    {"merge", merge_command_main, TAKES_FILES, false},
    {"list", list_command_main, TAKES_SCENARIOS, false},
    {"audit", audit_command_main, TAKES_MODULES, true},
    {"doctor", doctor_command_main, TAKES_FILES, true},
    {"fuzz", fuzz_command_main, TAKES_PROGRAM, true},
    {"pytest-series", series_command_main, TAKES_PROGRAM, true},
};

const struct command *find_command(const char *name) {
    for (size_t i = 0; i < LENGTH(commands); i++)
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
    return NULL;
}

static void on_interrupt(int signal) {
    (void)signal;
    interrupted = true;
}

int main(int count, char **arguments) {
    static struct options options;
    watch_outputs();
    parse_options(count, arguments, &options);
    add_inputs(&options);
    prepare_reports(&options);
    if (!options.command || options.command->runs_programs)
        fit_to_limits(&options);
    /* Under gdb, Ctrl-C is for the program. */
    struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGHUP, &action, NULL);
    sigaction(SIGINT, options.debugger ? &(struct sigaction){.sa_handler = SIG_IGN} : &action, NULL);
    signal(SIGCHLD, SIG_DFL);
    return options.command ? options.command->run(&options) : test_targets(&options);
}

#include "cli/cli.h"

#include <string.h>

static const struct command commands[] = {
    {"replay", replay_command_main, false}, {"imports", imports_command_main, false},
    {"merge", merge_command_main, false},   {"list", list_command_main, false},
    {"audit", audit_command_main, false},   {"doctor", doctor_command_main, false},
    {"fuzz", fuzz_command_main, true},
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
    parse_options(count, arguments, &options);
    prepare_reports(&options);
    /* Under gdb, Ctrl-C is for the program. */
    struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGHUP, &action, NULL);
    sigaction(SIGINT, options.debugger ? &(struct sigaction){.sa_handler = SIG_IGN} : &action, NULL);
    signal(SIGCHLD, SIG_DFL);
    return options.command ? options.command->run(&options) : test_targets(&options);
}

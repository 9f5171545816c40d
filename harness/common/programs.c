/* Other programs that we run to their end, and environments. Declared in files.h. */
#include "common/files.h"
#include "common/spawn.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define OUTPUT_KEPT (1 << 20)

static char **find_variable(const struct strings *environment, const char *name) {
    size_t length = strcspn(name, "=");
    for (size_t i = 0; i < environment->count; i++)
        if (strncmp(environment->items[i], name, length) == 0 && environment->items[i][length] == '=')
            return &environment->items[i];
    return NULL;
}

const char *get_variable(const struct strings *environment, const char *name) {
    char **entry = find_variable(environment, name);
    return entry ? strchr(*entry, '=') + 1 : NULL;
}

void set_variable(struct strings *environment, const char *entry) {
    char **old = find_variable(environment, entry);
    if (old) {
        free(*old);
        *old = copy_text(entry);
    } else {
        strings_add(environment, "%s", entry);
    }
}

struct strings current_environment(void) {
    struct strings environment = {0};
    for (char **entry = environ; *entry; entry++)
        strings_add(&environment, "%s", *entry);
    return environment;
}

int run_program(const struct strings *arguments, const char *folder, const struct strings *environment,
                char **output) {
    struct strings whole = current_environment();
    for (size_t i = 0; environment && i < environment->count; i++)
        set_variable(&whole, environment->items[i]);
    int capture = output ? memfd_create("output", MFD_CLOEXEC) : -1, status = -1;
    struct spawn how = {.program = *arguments->items,
                        .arguments = arguments->items,
                        .environment = whole.items,
                        .folder = folder};
    if (output) {
        spawn_give(&how, SPAWN_NO_INPUT, STDIN_FILENO);
        spawn_give(&how, capture, STDERR_FILENO);
    }
    spawn_give(&how, STDERR_FILENO, STDOUT_FILENO);
    pid_t pid = 0;
    int error = spawn(&how, &pid);
    while (!error && waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    if (output) {
        *output =
            error ? format("%s: %s", arguments->items[0], strerror(error)) : read_tail(capture, OUTPUT_KEPT);
        close(capture);
    }
    strings_free(&whole);
    return !error && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

/* Other programs that we run to their end, and environments. Declared in files.h. */
#include "common/files.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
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
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (output) {
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
        posix_spawn_file_actions_adddup2(&actions, capture, STDERR_FILENO);
    }
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    if (folder)
        posix_spawn_file_actions_addchdir_np(&actions, folder);
    pid_t pid;
    int error = posix_spawnp(&pid, arguments->items[0], &actions, NULL, arguments->items, whole.items);
    while (!error && waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    if (output) {
        *output =
            error ? format("%s: %s", arguments->items[0], strerror(error)) : read_tail(capture, OUTPUT_KEPT);
        close(capture);
    }
    posix_spawn_file_actions_destroy(&actions);
    strings_free(&whole);
    return !error && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

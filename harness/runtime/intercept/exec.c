/* Keeps the runtime in a child that is started with an environment of its own. The variables that this
 * takes are removed again before the child's code can see them. */
#include "runtime/intercept/intercept.h"

#include <dlfcn.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ADDED_VARIABLE "GILSTRESS_ADDED" /* its value is the child's own LD_PRELOAD */
#define ADDED_COUNT 3

static char channel_entry[128], library[256];

void gs_exec_remember_environment(void) {
    Dl_info own;
    dladdr(&library, &own);
    snprintf(library, sizeof library, "%s", own.dli_fname);
    snprintf(channel_entry, sizeof channel_entry, GS_CHANNEL_VARIABLE "=%s", getenv(GS_CHANNEL_VARIABLE));
    const char *preload = getenv(ADDED_VARIABLE);
    if (!preload)
        return;
    if (*preload)
        setenv("LD_PRELOAD", preload, 1);
    else
        unsetenv("LD_PRELOAD");
    unsetenv(GS_CHANNEL_VARIABLE);
    unsetenv(ADDED_VARIABLE);
}

static size_t length_of(char *const *environment) {
    size_t length = 0;
    while (environment && environment[length])
        length++;
    return length;
}

struct additions {
    char preload[4096], added[4096];
};

/* `copy` has room for ADDED_COUNT more entries and the NULL. */
static char *const *with_runtime(char *const *environment, char **copy, struct additions *additions) {
    const char *preload = "";
    bool has_channel = false;
    size_t length = 0;
    for (char *const *entry = environment; entry && *entry; entry++) {
        if (strncmp(*entry, "LD_PRELOAD=", 11) == 0)
            preload = *entry + 11;
        else
            copy[length++] = *entry;
        has_channel |= strncmp(*entry, GS_CHANNEL_VARIABLE "=", sizeof GS_CHANNEL_VARIABLE) == 0;
    }
    if (!*library || gs.settings.no_follow || has_channel)
        return environment;
    snprintf(additions->preload, sizeof additions->preload, "LD_PRELOAD=%s %s", preload, library);
    snprintf(additions->added, sizeof additions->added, ADDED_VARIABLE "=%s", preload);
    copy[length++] = additions->preload;
    copy[length++] = additions->added;
    copy[length++] = channel_entry;
    copy[length] = NULL;
    return copy;
}

#define WITH_RUNTIME(environment)                                                                            \
    with_runtime(environment, __builtin_alloca((length_of(environment) + ADDED_COUNT + 1) * sizeof(char *)), \
                 __builtin_alloca(sizeof(struct additions)))

/* Whatever the process becomes, no scheduler in it is waiting for a nudge. */
static void before_exec(void) {
    if (gs_known())
        gs.process->running = 0;
}

GS_EXPORT int execve(const char *path, char *const *arguments, char *const *environment) {
    before_exec();
    return GS_REAL(execve)(path, arguments, WITH_RUNTIME(environment));
}

GS_EXPORT int execvpe(const char *file, char *const *arguments, char *const *environment) {
    before_exec();
    return GS_REAL(execvpe)(file, arguments, WITH_RUNTIME(environment));
}

GS_EXPORT int execv(const char *path, char *const *arguments) {
    return execve(path, arguments, environ);
}

GS_EXPORT int execvp(const char *file, char *const *arguments) {
    return execvpe(file, arguments, environ);
}

GS_EXPORT int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                          const posix_spawnattr_t *attributes, char *const *arguments,
                          char *const *environment) {
    gs_before_spawn(GS_CALLER);
    return GS_REAL_VERSION(posix_spawn, "GLIBC_2.15")(pid, path, actions, attributes, arguments,
                                                      WITH_RUNTIME(environment));
}

GS_EXPORT int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                           const posix_spawnattr_t *attributes, char *const *arguments,
                           char *const *environment) {
    gs_before_spawn(GS_CALLER);
    return GS_REAL_VERSION(posix_spawnp, "GLIBC_2.15")(pid, file, actions, attributes, arguments,
                                                       WITH_RUNTIME(environment));
}

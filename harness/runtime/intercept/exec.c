/* Keeps the runtime in a child that is started with an environment of its own. The variables that this
 * takes are removed again before the child's code can see them. */
#include "runtime/intercept/intercept.h"

#include <dlfcn.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ADDED_VARIABLE "GILSTRESS_ADDED" /* its value is the child's own LD_PRELOAD */
#define ADDED_COUNT 3
#define PRELOAD_PREFIX "LD_PRELOAD="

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

static const char *preload_in(char *const *environment) {
    const char *preload = "";
    for (char *const *entry = environment; entry && *entry; entry++)
        if (strncmp(*entry, PRELOAD_PREFIX, strlen(PRELOAD_PREFIX)) == 0)
            preload = *entry + strlen(PRELOAD_PREFIX);
    return preload;
}

/* The bytes that each of the two variables with the child's own LD_PRELOAD in it may need. */
static size_t room_for(char *const *environment) {
    return sizeof ADDED_VARIABLE "= " + strlen(preload_in(environment)) + strlen(library);
}

/* `copy` has room for ADDED_COUNT more entries and the NULL, and `text` for two variables. */
static char *const *with_runtime(char *const *environment, char **copy, char *text) {
    bool has_channel = false;
    size_t length = 0, room = room_for(environment);
    for (char *const *entry = environment; entry && *entry; entry++) {
        if (strncmp(*entry, PRELOAD_PREFIX, strlen(PRELOAD_PREFIX)) != 0)
            copy[length++] = *entry;
        has_channel |= strncmp(*entry, GS_CHANNEL_VARIABLE "=", sizeof GS_CHANNEL_VARIABLE) == 0;
    }
    if (!*library || gs.settings.no_follow || has_channel)
        return environment;
    snprintf(text, room, PRELOAD_PREFIX "%s %s", preload_in(environment), library);
    snprintf(text + room, room, ADDED_VARIABLE "=%s", preload_in(environment));
    copy[length++] = text;
    copy[length++] = text + room;
    copy[length++] = channel_entry;
    copy[length] = NULL;
    return copy;
}

#define WITH_RUNTIME(environment)                                                                            \
    with_runtime(environment, __builtin_alloca((length_of(environment) + ADDED_COUNT + 1) * sizeof(char *)), \
                 __builtin_alloca(2 * room_for(environment)))

/* What a controlled process has given up for an exec, and takes back if that fails. */
struct departure {
    struct gs_thread *self;
    struct sigaction nudge;
};

/* Whatever the process becomes, no scheduler in it is waiting for a nudge. One that is already on its way
 * would kill the new program, unless it is ignored. */
static struct departure depart(void) {
    struct departure departure = {.self = gs_takes_turns() ? gs_controlled() : NULL};
    if (!departure.self)
        return departure;
    gs.process->running = 0;
    bool may_be_nudged = gs.process->contended || gs.process->has_threads;
    gs_real_sigaction(GS_NUDGE_SIGNAL, may_be_nudged ? &(struct sigaction){.sa_handler = SIG_IGN} : NULL,
                      &departure.nudge);
    gs_alarm_hand_to_kernel();
    gs_timerfd_hand_to_kernel();
    if (gs.channel->latest_time < gs_clock.now)
        gs.channel->latest_time = gs_clock.now;
    if (gs_member.seat) {
        gs_family_hand_in();
        gs_member.seat->deadline = GS_FOREVER;
        gs_member.seat->is_loading = true;
    }
    return departure;
}

static void come_back(const struct departure *departure) {
    if (!departure->self)
        return;
    /* The others may have given up on the exec, and then the seat is gone. */
    if (gs_member.seat && !atomic_exchange(&gs_member.seat->is_loading, false)) {
        gs_seat_take(NULL);
        gs_seat_settle_in();
    }
    gs_alarm_take_from_kernel();
    gs_real_sigaction(GS_NUDGE_SIGNAL, &departure->nudge, NULL);
    gs.process->running = *gs_thread_tid(departure->self);
}

#define DEPART() __attribute__((cleanup(come_back), unused)) struct departure departure = depart()

GS_EXPORT int execve(const char *path, char *const *arguments, char *const *environment) {
    DEPART();
    return GS_REAL(execve)(path, arguments, WITH_RUNTIME(environment));
}

GS_EXPORT int execvpe(const char *file, char *const *arguments, char *const *environment) {
    DEPART();
    return GS_REAL(execvpe)(file, arguments, WITH_RUNTIME(environment));
}

static int execveat_of_kernel(int folder, const char *path, char *const *arguments, char *const *environment,
                              int flags) {
    return (int)gs_libc_result(gs_syscall(SYS_execveat, folder, path, arguments, environment, flags));
}

GS_EXPORT int execveat(int folder, const char *path, char *const *arguments, char *const *environment,
                       int flags) {
    DEPART();
    return GS_REAL_OR(execveat, execveat_of_kernel)(folder, path, arguments, WITH_RUNTIME(environment),
                                                    flags);
}

GS_EXPORT int fexecve(int fd, char *const *arguments, char *const *environment) {
    GS_MAY_BE_NULL(environment);
    DEPART();
    return GS_REAL(fexecve)(fd, arguments, environment ? WITH_RUNTIME(environment) : NULL);
}

/* `rest` holds the arguments after the first up to a NULL, and after that perhaps the environment. */
static int exec_list(int (*exec)(const char *, char *const *, char *const *), const char *path,
                     const char *first, va_list rest, bool has_environment) {
    size_t count = 0;
    va_list again;
    va_copy(again, rest);
    for (const char *argument = first; argument; argument = va_arg(again, const char *))
        count++;
    va_end(again);
    char *arguments[count + 1];
    arguments[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        arguments[i] = va_arg(rest, char *);
    return exec(path, arguments, has_environment ? va_arg(rest, char *const *) : environ);
}

#define EXEC_LIST(function, exec, has_environment)                        \
    GS_EXPORT int function(const char *path, const char *first, ...) {    \
        va_list rest;                                                     \
        va_start(rest, first);                                            \
        int result = exec_list(exec, path, first, rest, has_environment); \
        va_end(rest);                                                     \
        return result;                                                    \
    }
EXEC_LIST(execl, execve, false)
EXEC_LIST(execle, execve, true)
EXEC_LIST(execlp, execvpe, false)

GS_EXPORT int execv(const char *path, char *const *arguments) {
    return execve(path, arguments, environ);
}

GS_EXPORT int execvp(const char *file, char *const *arguments) {
    return execvpe(file, arguments, environ);
}

static int spawned(struct gs_seat *seat, int error, pid_t child, pid_t *pid) {
    gs_seat_confirm(seat, error ? -1 : child);
    GS_MAY_BE_NULL(pid);
    if (pid && !error)
        *pid = child;
    return error;
}

GS_EXPORT int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                          const posix_spawnattr_t *attributes, char *const *arguments,
                          char *const *environment) {
    struct gs_seat *seat = gs_before_spawn(GS_CALLER, true);
    pid_t child = 0;
    int error = GS_REAL_VERSION(posix_spawn, "GLIBC_2.15")(&child, path, actions, attributes, arguments,
                                                           WITH_RUNTIME(environment));
    return spawned(seat, error, child, pid);
}

GS_EXPORT int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                           const posix_spawnattr_t *attributes, char *const *arguments,
                           char *const *environment) {
    struct gs_seat *seat = gs_before_spawn(GS_CALLER, true);
    pid_t child = 0;
    int error = GS_REAL_VERSION(posix_spawnp, "GLIBC_2.15")(&child, file, actions, attributes, arguments,
                                                            WITH_RUNTIME(environment));
    return spawned(seat, error, child, pid);
}

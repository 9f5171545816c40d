/* Starts a program. posix_spawn() can change the folder only from glibc 2.29 on, and close all other
 * descriptors only from 2.34 on. */
#include "common/spawn.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The functions up to become() run in the child, which shares our memory. They must not allocate or lock. */

static void close_from(int first) {
    _Alignas(struct dirent64) char entries[4096];
    int folder = open("/proc/self/fd", O_RDONLY | O_CLOEXEC);
    for (long size; (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;)
        for (long at = 0; at < size; at += ((struct dirent64 *)&entries[at])->d_reclen) {
            long fd = strtol(((struct dirent64 *)&entries[at])->d_name, NULL, 10);
            if (fd >= first && fd != folder)
                close((int)fd);
        }
}

static bool give_descriptor(int from, int to) {
    if (from == SPAWN_NO_INPUT)
        from = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return from == to ? fcntl(to, F_SETFD, 0) == 0 : dup2(from, to) == to;
}

/* None of our handlers may run in the child. */
static void reset_signals(bool also_ignored) {
    struct sigaction action;
    for (int number = 1; number < NSIG; number++)
        if (also_ignored || (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN))
            signal(number, SIG_DFL);
}

/* Returns only if it fails. */
__attribute__((noinline)) static void become(const struct spawn *how, sigset_t mask) {
    for (size_t i = 0; i < how->descriptor_count; i++)
        if (!give_descriptor(how->descriptors[i].from, how->descriptors[i].to))
            return;
    if (how->close_from)
        close_from(how->close_from);
    if ((how->folder && chdir(how->folder) != 0) || (how->new_session && setsid() < 0))
        return;
    reset_signals(how->default_signals);
    if (how->default_signals)
        sigemptyset(&mask);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    execvpe(how->program, how->arguments, how->environment);
}

int spawn(const struct spawn *how, pid_t *pid) {
    volatile int error = 0;
    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork): as posix_spawn() */
    pid_t child = vfork();
    if (child == 0) {
        become(how, mask);
        error = errno;
        _exit(127);
    }
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    if (child < 0)
        error = errno;
    else if (error)
        waitpid(child, NULL, 0);
    else
        *pid = child;
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return error;
}

/* Starting and awaiting child processes. A forked child notices the fork by itself, in gs_known(). */
#include "runtime/intercept/intercept.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

GS_THREAD_LOCAL struct gs_seat *gs_seat_for_child;

struct gs_seat *gs_before_spawn(const void *caller, bool execs) {
    if (!gs_known())
        return NULL;
    gs_intercept_hooks.spawns();
    struct gs_thread *self = gs_controlled();
    bool had_spawned = gs.spawned;
    gs.spawned = true;
    gs_self->forks++;
    if (!self)
        return NULL;
    gs_point(self, GS_EV_SPAWN, NULL, caller);
    GS_TELL_OBSERVER(before_fork);
    gs_clock_read(CLOCK_MONOTONIC); /* the child's clock starts from it */
    if (gs.settings.trace)
        gs_trace(self, GS_MARK_FORK, NULL, 0);
    bool founds = !gs_member.seat;
    struct gs_seat *seat = gs_seat_reserve(execs);
    if (seat && gs_member.shares_memory)
        gs_intercept_hooks.shares_memory();
    if (founds && seat && had_spawned)
        gs_expect_outsiders(); /* Those were started during the set-up. */
    return seat;
}

/* For a child whose id we never learn. */
static void before_shell(const void *caller) {
    struct gs_seat *seat = gs_before_spawn(caller, true);
    gs_seat_confirm(seat, -1);
    if (seat)
        gs_expect_outsiders();
}

GS_EXPORT pid_t fork(void) {
    gs_seat_for_child = gs_before_spawn(GS_CALLER, false);
    pid_t pid = GS_REAL(fork)();
    if (pid != 0) {
        gs_seat_confirm(gs_seat_for_child, pid);
        gs_seat_for_child = NULL;
    }
    return pid;
}

/* A real vfork() child would run our wrappers on its parent's scheduler, so it gets memory of its own. */
GS_EXPORT pid_t vfork(void) {
    struct gs_seat *seat = gs_before_spawn(GS_CALLER, true);
    long pid = gs_raw_fork(CLONE_VFORK | SIGCHLD, NULL);
    if (pid == 0)
        gs_self = NULL;
    else
        gs_seat_confirm(seat, pid);
    if (pid < 0)
        errno = (int)-pid;
    return pid < 0 ? -1 : (pid_t)pid;
}

/* glibc starts and awaits the shell without passing our wrappers. So the thread becomes loose while it
 * waits. */
GS_EXPORT int system(const char *command) {
    before_shell(GS_CALLER);
    return GS_REAL(system)(command);
}

GS_EXPORT FILE *popen(const char *command, const char *mode) {
    before_shell(GS_CALLER);
    return GS_REAL(popen)(command, mode);
}

/* The sender goes on only once the signal has had its effect, which would otherwise come at another step in
 * each run. */
int gs_signal_others(pid_t pid, int signal, const void *caller) {
    gs_point(gs_self, GS_EV_NOTIFY, NULL, caller);
    int result = GS_REAL(kill)(pid, signal);
    if (result != 0 || !signal)
        return result;
    gs_set_busy(gs_self, true);
    FOR_EACH_SEAT(seat) {
        if (seat == gs_member.seat || (pid > 0 && seat->pid != pid))
            continue;
        enum gs_fate fate = gs_await_signals(seat->pid);
        seat->is_stopped = fate == GS_FATE_STOPPED;
        if (fate == GS_FATE_ENDED && !seat->is_outsider) {
            gs_await_signals(seat->parent);
            gs_seat_free(seat);
        }
    }
    gs_sched.io_happened = true;
    gs_set_busy(gs_self, false);
    return 0;
}

GS_EXPORT int killpg(pid_t group, int signal) {
    return group >= 0 ? kill(-group, signal) : GS_REAL(killpg)(group, signal);
}

static bool child_has_news(const struct gs_wait *wait) {
    siginfo_t info = {0};
    long options = (intptr_t)wait->data | WNOHANG | WNOWAIT;
    return gs_syscall(SYS_waitid, wait->detail[0], wait->detail[1], &info, options) != 0 || info.si_pid;
}

static uint32_t awaited_child(const struct gs_wait *wait) {
    const struct gs_seat *seat = wait->detail[0] == P_PID ? gs_seat_of((pid_t)wait->detail[1]) : NULL;
    return seat ? seat->thread : 0;
}

/* Returns false, with errno set, after a signal. */
__attribute__((always_inline)) static inline bool await_child(idtype_t type, id_t id, int options) {
    struct gs_thread *self = gs_controlled();
    if (!self)
        return true;
    struct gs_wait wait = {.kind = GS_WAIT_CHILD,
                           .interruptible = true,
                           .restartable = true,
                           .is_over = child_has_news,
                           .reach = gs_reaches_family,
                           .owner = awaited_child,
                           .detail = {type, id},
                           .data = (void *)(intptr_t)options};
    if (!gs_member.seat)
        gs.channel->tally.outside = true;
    gs_interruptible_point(self, GS_EV_JOIN, NULL, GS_CALLER);
    for (pthread_testcancel(); !(options & WNOHANG) && !child_has_news(&wait); pthread_testcancel())
        if (gs_block(self, &wait) == GS_INTERRUPTED && !child_has_news(&wait)) {
            errno = EINTR;
            return false;
        }
    return true;
}

GS_EXPORT int waitid(idtype_t type, id_t id, siginfo_t *info, int options) {
    return await_child(type, id, options) ? GS_REAL(waitid)(type, id, info, options) : -1;
}

GS_EXPORT pid_t wait4(pid_t pid, int *status, int options, struct rusage *usage) {
    idtype_t type = pid > 0 ? P_PID : pid == -1 ? P_ALL : P_PGID;
    return await_child(type, abs(pid), options | WEXITED) ? GS_REAL(wait4)(pid, status, options, usage) : -1;
}

GS_EXPORT pid_t wait3(int *status, int options, struct rusage *usage) {
    return wait4(-1, status, options, usage);
}

GS_EXPORT pid_t waitpid(pid_t pid, int *status, int options) {
    return wait4(pid, status, options, NULL);
}

GS_EXPORT pid_t wait(int *status) {
    return wait4(-1, status, 0, NULL);
}

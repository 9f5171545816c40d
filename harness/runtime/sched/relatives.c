/* What the kernel says of the run's other processes. */
#include "runtime/sched/sched.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#define END_NAP (200 * GS_MICROSECOND) /* real time; a kernel that has pidfd_open() cuts it short */
#define SIGNAL_NAP (20 * GS_MICROSECOND)
#define SIGNAL_PATIENCE GS_SECOND /* real time; bounded, since a handler may never return */
#define MOST_DESCENDANTS 1024     /* A run with more surely has one that is not under control. */
#define THREADS_FIELD 17          /* of /proc/PID/stat, counted from the state */

enum gs_fate gs_fate_of(pid_t pid) {
    char path[32], status[512];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    gs_read_file(path, status, sizeof status);
    const char *field = strrchr(status, ')');
    if (!field)
        return pid > 0 && gs_syscall(SYS_kill, pid, 0) == -ESRCH ? GS_FATE_ENDED : GS_FATE_RUNS;
    char state = field[2];
    if (state != 'Z' && state != 'X')
        return state == 'T' ? GS_FATE_STOPPED : state == 'S' ? GS_FATE_SLEEPS : GS_FATE_RUNS;
    /* The state is that of the first thread, which the others can outlive. */
    for (int i = 0; field && i <= THREADS_FIELD; i++)
        field = strchr(field + 1, ' ');
    return field && atoi(field) > 1 ? GS_FATE_RUNS : GS_FATE_ENDED;
}

void gs_await_end(pid_t pid) {
    struct pollfd end = {(int)gs_syscall(SYS_pidfd_open, pid, 0), POLLIN, 0};
    if (end.fd != -ESRCH)
        gs_syscall(SYS_ppoll, &end, 1, &(struct timespec){.tv_nsec = END_NAP});
    if (end.fd >= 0)
        gs_syscall(SYS_close, end.fd);
}

static uint64_t signal_set(const char *status, const char *field) {
    const char *line = strstr(status, field);
    return line ? strtoull(line + strlen(field), NULL, 16) : 0;
}

static bool has_pending_signal(pid_t pid) {
    static char status[4096]; /* Only the thread that has the turn comes here. */
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    gs_read_file(path, status, sizeof status);
    return (signal_set(status, "ShdPnd:") | signal_set(status, "SigPnd:")) & ~signal_set(status, "SigBlk:");
}

enum gs_fate gs_await_signals(pid_t pid) {
    const struct gs_seat *seat = gs_seat_of(pid);
    if (!seat || seat->state == GS_SEAT_RUNS)
        return GS_FATE_RUNS;
    for (uint64_t end = gs_real_time() + SIGNAL_PATIENCE;;) {
        /* In this order, a process that is found asleep has also returned from its handler. */
        bool is_pending = has_pending_signal(pid);
        enum gs_fate fate = seat == gs_member.seat ? GS_FATE_SLEEPS : gs_fate_of(pid);
        if (fate >= GS_FATE_STOPPED || (fate == GS_FATE_SLEEPS && !is_pending) || gs_real_time() > end)
            return fate;
        gs_syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = SIGNAL_NAP});
    }
}

static struct {
    pid_t pids[MOST_DESCENDANTS], parent;
    size_t count;
} walk;

static void add_children(int thread, void *unused) {
    static char children[8 * MOST_DESCENDANTS];
    char path[64];
    (void)unused;
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", walk.parent, thread);
    gs_read_file(path, children, sizeof children);
    for (char *next = children; atoi(next) > 0 && walk.count < MOST_DESCENDANTS;)
        walk.pids[walk.count++] = (pid_t)strtol(next, &next, 10);
}

static void note_outsider(pid_t pid) {
    char path[32], name[32];
    snprintf(path, sizeof path, "/proc/%d/comm", pid);
    if (gs_read_file(path, name, sizeof name))
        gs_note(GS_NOTE_UNSEARCHED,
                "The child process `%.*s` ran outside our control, and the order of its events was not "
                "searched.",
                (int)strcspn(name, "\n"), name);
}

/* Returns a live process that is not under control, 0 if there is none, or -1 if the kernel lists no
 * children. The root is a subreaper, so a process that has daemonised is still among its descendants. */
static pid_t find_outsider(pid_t root) {
    walk.pids[0] = root;
    walk.count = 1;
    for (size_t i = 0; i < walk.count; i++) {
        char tasks[32];
        walk.parent = walk.pids[i];
        if (i && walk.parent != gs.process->pid && !gs_seat_of(walk.parent) &&
            gs_fate_of(walk.parent) != GS_FATE_ENDED)
            return walk.parent;
        snprintf(tasks, sizeof tasks, "/proc/%d/task", walk.parent);
        gs_for_each_number(tasks, add_children, NULL);
    }
    return walk.count == 1 ? -1 : 0;
}

/* One walk can miss a process whose parent ends meanwhile. */
static pid_t find_outsider_for_certain(pid_t root) {
    pid_t pid = find_outsider(root);
    return pid ? pid : find_outsider(root);
}

void gs_forget_ended_children(void) {
    if (gs.spawned && gs.settings.revision >= GS_FIRST_FAMILY_REVISION &&
        !find_outsider_for_certain((pid_t)gs_syscall(SYS_getppid)))
        gs.spawned = false;
}

bool gs_has_outsiders(bool thorough) {
    struct gs_family *family = &gs.channel->family;
    if (!family->has_outsiders && !thorough)
        return false;
    pid_t outsider = find_outsider_for_certain(family->root);
    if (outsider) {
        note_outsider(outsider);
        family->has_outsiders = true;
        return true;
    }
    /* What the last of them did before it ended may have ended a wait. */
    if (!atomic_exchange(&family->has_outsiders, false))
        return false;
    family->changes++;
    return true;
}

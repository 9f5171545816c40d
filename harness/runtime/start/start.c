/* The life of a controlled process: joining the channel, forking, and ending. */
#include "runtime/start/start.h"

#include "runtime/cpython/python.h"
#include "runtime/intercept/sockets.h"
#include "runtime/sched/decide.h"
#include "runtime/snapshot/snapshot.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Takes a slot in the channel's table for a process that the run started. */
static bool join_as_child(void) {
    uint32_t index = gs.settings.no_follow ? GS_MAX_PROCESSES : gs.channel->process_count++;
    if (index >= GS_MAX_PROCESSES) {
        if (!gs.settings.no_follow)
            gs_warn(GS_WARN_UNCONTROLLED, "child processes past the first %d run uncontrolled",
                    GS_MAX_PROCESSES - 1);
        gs_seat_give_up();
        return false;
    }
    gs.is_child = true;
    gs.process = &gs.channel->processes[index];
    memset(gs.process, 0, sizeof *gs.process);
    gs.process->pid = gs_syscall(SYS_getpid);
    return true;
}

void gs_after_fork(void) {
    if (*gs.not_forked)
        return;
    GS_TELL_OBSERVER(before_fork); /* in case the fork went past our wrappers */
    gs_observer = NULL;
    *gs.not_forked = 1;
    bool was_busy = gs_self && gs_set_busy(gs_self, true);
    if (gs_self && gs_member.seat)
        gs_seat_take(gs_seat_for_child);
    else
        gs_member.seat = NULL;
    gs_seat_for_child = NULL;
    if (gs_self && join_as_child()) {
        gs.plan.calibrate = false;
        gs_sched_after_fork();
        gs_decide_after_fork();
        gs_seat_settle_in();
        gs_set_busy(gs_self, was_busy);
    } else {
        gs_self = NULL;
    }
}

static void after_libc_fork(void) {
    if (gs_self && gs.process->pid != gs_syscall(SYS_getpid))
        *gs.not_forked = 0; /* for kernels without MADV_WIPEONFORK */
    gs_after_fork();
}

static struct gs_channel *open_channel(const char *path) {
    long fd = gs_syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    long address = gs_syscall(SYS_mmap, 0, sizeof *gs.channel, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    gs_syscall(SYS_close, fd);
    struct gs_channel *channel = (struct gs_channel *)address;
    bool fits = address > 0 && channel->version == GS_PROTOCOL_VERSION && channel->size == sizeof *channel;
    return fits ? channel : NULL;
}

__attribute__((constructor)) static void start(void) {
    gs_resolve_real_functions();
    const char *channel_path = getenv(GS_CHANNEL_VARIABLE);
    if (!channel_path || !(gs.channel = open_channel(channel_path)))
        return;
    gs.settings = gs.channel->settings;
    gs_choose_mode();
    gs.process = gs.channel->processes;
    gs_exec_remember_environment();

    /* Under a debugger the program is not the reaper's own child, so the first process to get here is taken
     * to be the program. */
    int32_t pid = gs_syscall(SYS_getpid), nobody = 0;
    atomic_compare_exchange_strong(&gs.process->pid, &nobody, pid);
    bool has_python = gs_python_find(NULL);
    char path[GS_PATH_MAX] = "0";
    gs_seat_take_after_exec(has_python || gs.process->pid == pid);
    if (gs.process->pid != pid && !(has_python && join_as_child()))
        return;
    if (gs.is_child || gs.channel->started)
        snprintf(path, sizeof path, "x%u", ++gs.channel->tally.execs);
    if (!gs.channel->loaded)
        gs.channel->stderr_inode = gs_stderr_inode();
    gs.channel->loaded = true;

    gs.not_forked = gs_reserve(0, sizeof(int), PROT_READ | PROT_WRITE);
    *gs.not_forked = 1;
    gs_syscall(SYS_madvise, gs.not_forked, sizeof(int), MADV_WIPEONFORK);
    pthread_atfork(NULL, NULL, after_libc_fork);

    gs_clock_init();
    gs_loader_init();
    gs_condition_init();
    gs_signals_init();
    gs_sched_init(path);
    gs_alarm_take_from_kernel();
    gs_python_prepare();
    if (gs.channel->started) {
        gs_perturb_malloc();
        gs_begin_run();
        gs_seat_settle_in();
    }
}

/* Runs after the program's static destructors. Its point lets the remaining threads run, and so use whatever
 * those destructors have destroyed. */
__attribute__((destructor)) static void finish(void) {
    struct gs_thread *self = gs_controlled();
    if (!self)
        return;
    gs_set_phase(GS_PHASE_EXIT);
    gs_reach_milestone(GS_AT_END);
    gs_point(self, GS_EV_EXIT, NULL, NULL);
    gs_sockets_before_end();
    gs_seat_announce_end();
}

/* The life of a controlled process: joining the channel, forking, beginning the run, and ending. */
#include "runtime/cpython/python.h"
#include "runtime/detect/detect.h"
#include "runtime/intercept/intercept.h"
#include "runtime/sched/decide.h"
#include "runtime/snapshot/snapshot.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static int never_forked = 1;
struct gs_runtime gs = {.not_forked = &never_forked};

void gs_exit_now(int status) {
    for (;;)
        gs_syscall(SYS_exit_group, status);
}

void gs_refuse(int status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(gs.channel->refusal, sizeof gs.channel->refusal, format, arguments);
    va_end(arguments);
    gs.channel->refusal_status = status;
    gs_exit_now(status);
}

static void *map_anonymous(uintptr_t address, size_t size, int protection, int flags) {
    long result = gs_syscall(SYS_mmap, address, size, protection,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
    return result < 0 ? NULL : (void *)result;
}

void *gs_try_reserve(uintptr_t address, size_t size, int protection) {
    return map_anonymous(address, size, protection, address ? MAP_FIXED_NOREPLACE : 0);
}

void *gs_reserve(uintptr_t hint, size_t size, int protection) {
    void *space = map_anonymous(hint, size, protection, 0);
    if (!space)
        gs_refuse(125, "the runtime cannot reserve %zu MB of address space", size >> 20);
    return space;
}

size_t gs_read_file(const char *path, char *buffer, size_t size) {
    long fd = gs_syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC), got;
    size_t length = 0;
    while (fd >= 0 && (got = gs_syscall(SYS_read, fd, buffer + length, size - 1 - length)) > 0)
        length += got;
    if (fd >= 0)
        gs_syscall(SYS_close, fd);
    buffer[length] = 0;
    return length;
}

void gs_for_each_number(const char *folder, void (*visit)(int number, void *data), void *data) {
    _Alignas(struct dirent64) char buffer[4096] = "";
    long fd = gs_syscall(SYS_openat, AT_FDCWD, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC), got;
    if (fd < 0)
        return;
    while ((got = gs_syscall(SYS_getdents64, fd, buffer, sizeof buffer)) > 0)
        for (long at = 0; at < got; at += ((struct dirent64 *)(buffer + at))->d_reclen) {
            const char *name = ((struct dirent64 *)(buffer + at))->d_name;
            if (*name != '.')
                visit(atoi(name), data);
        }
    gs_syscall(SYS_close, fd);
}

void gs_set_state(enum gs_state state) {
    gs.channel->state = state;
    gs_syscall(SYS_futex, &gs.channel->state, FUTEX_WAKE, INT32_MAX);
}

void gs_set_phase(enum gs_phase phase) {
    if (phase <= gs.phase)
        return;
    if (phase >= GS_PHASE_FINALIZE && gs.phase < GS_PHASE_FINALIZE)
        gs_note_milestone(GS_AT_FINALIZE);
    gs.phase = phase;
    if (phase >= GS_PHASE_FINALIZE && !gs.is_child)
        gs.channel->tally.finalized = true;
    if (gs.settings.trace && gs_self)
        gs_trace(gs_self, GS_MARK_PHASE, NULL, phase);
}

void gs_begin_run(void) {
    gs.plan = gs.channel->plan;
    gs.plan.calibrate &= !gs.is_child;
    gs.running = true;
    gs.channel->started = true;
    gs.process->pid = gs_syscall(SYS_getpid);
    gs_log_begin_run();
    gs_sched_begin_run();
    gs_decide_begin_run();
    gs_python_begin_run();
    gs_set_phase(GS_PHASE_RUN);
    gs_note_milestone(GS_AT_START);
}

void gs_perturb_malloc(void) {
    if (!getenv("MALLOC_PERTURB_"))
        mallopt(M_PERTURB, GS_PERTURB_BYTE);
}

/* Takes a place in the channel's table for a process that the run started. */
static bool join_as_child(void) {
    uint32_t index = gs.settings.no_follow ? GS_MAX_PROCESSES : gs.channel->process_count++;
    if (index >= GS_MAX_PROCESSES) {
        if (!gs.settings.no_follow)
            gs_warn(GS_WARN_UNCONTROLLED, "child processes past the first %d run uncontrolled",
                    GS_MAX_PROCESSES - 1);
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
    *gs.not_forked = 1;
    if (gs_self && join_as_child()) {
        gs.plan.calibrate = false;
        gs_sched_after_fork();
        gs_decide_after_fork();
    } else {
        gs_self = NULL;
    }
}

static void after_libc_fork(void) {
    if (gs_self && gs.process->pid != gs_syscall(SYS_getpid))
        *gs.not_forked = 0; /* for kernels without MADV_WIPEONFORK */
    gs_after_fork();
}

static uint64_t stderr_inode(void) {
    struct stat file = {0};
    gs_syscall(SYS_fstat, STDERR_FILENO, &file);
    return file.st_ino;
}

bool gs_parent_reads_stderr(void) {
    return gs.is_child && stderr_inode() != gs.channel->stderr_inode;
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
    gs.process = gs.channel->processes;
    gs_exec_remember_environment();

    /* Under a debugger the program is not the reaper's own child, so the first one to come is it. */
    int32_t pid = gs_syscall(SYS_getpid), nobody = 0;
    atomic_compare_exchange_strong(&gs.process->pid, &nobody, pid);
    bool has_python = gs_python_find(NULL);
    char path[GS_PATH_MAX] = "0";
    if (gs.process->pid != pid && !(has_python && join_as_child()))
        return;
    if (gs.is_child || gs.channel->started)
        snprintf(path, sizeof path, "x%u", ++gs.channel->tally.execs);
    if (!gs.channel->loaded)
        gs.channel->stderr_inode = stderr_inode();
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
    }
}

/* Runs after the program's static destructors: its other threads get a turn in what those left. */
__attribute__((destructor)) static void finish(void) {
    struct gs_thread *self = gs_controlled();
    if (!self)
        return;
    gs_set_phase(GS_PHASE_EXIT);
    gs_note_milestone(GS_AT_END);
    gs_point(self, GS_EV_EXIT, NULL, NULL);
}

/* Whether runs forked from this process would be independent of each other. */
#include "runtime/observe/observe.h"
#include "runtime/snapshot/snapshot.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define MAX_FILES 256 /* open files whose offsets can be put back for each run */
#define NAME_SIZE 300 /* bytes of a file's name that fit in the message */
#define PIPE_OR_SOCKET "a pipe or socket is open"
#define LISTING_SIZE 512    /* bytes of /proc/self/fdinfo, which reach the first lock */
#define CLOCK_TICK 10000000 /* nanoseconds in which all changes to files may get the same time */
#define MAPS_SIZE (16 << 20)
#define MEMORY_DEVICES 1 /* the major number of /dev/null, /dev/zero and /dev/urandom */

static struct {
    int fd;
    bool is_watched; /* It is open for reading and writing, and forks may go on only while it stays the same.
                      */
    off_t offset;
    struct timespec changed;
} files[MAX_FILES];
static size_t file_count;

static char obstacle[sizeof gs.channel->why_cold];

/* Keeps the first obstacle only, and returns it. */
__attribute__((format(printf, 1, 2))) static const char *note_obstacle(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!*obstacle)
        vsnprintf(obstacle, sizeof obstacle, format, arguments);
    va_end(arguments);
    return obstacle;
}

static void note_descriptor(int fd, const char *why) {
    char path[32], name[NAME_SIZE] = "";
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    gs_syscall(SYS_readlinkat, AT_FDCWD, path, name, sizeof name - 1);
    /* The inode of a pipe or a socket differs in each process, and tells the reader nothing. */
    if (strncmp(name, "pipe:", 5) == 0 || strncmp(name, "socket:", 7) == 0)
        *strchr(name, ':') = 0;
    note_obstacle("%s (descriptor %d: %s)", why, fd, name);
}

static bool holds_a_lock(int fd) {
    char path[48], listing[LISTING_SIZE];
    snprintf(path, sizeof path, "/proc/self/fdinfo/%d", fd);
    return !gs_read_file(path, listing, sizeof listing) || strstr(listing, "\nlock:");
}

static void inspect_descriptor(int fd, void *may_watch) {
    struct stat file;
    if (fd <= STDERR_FILENO || gs_syscall(SYS_fstat, fd, &file) != 0 || S_ISDIR(file.st_mode) ||
        (S_ISCHR(file.st_mode) && major(file.st_rdev) == MEMORY_DEVICES) || gs_keep_event_descriptor(fd))
        return;
    if (S_ISCHR(file.st_mode)) {
        note_descriptor(fd, "a device is open");
    } else if (!S_ISREG(file.st_mode)) {
        if (!gs_keep_end_of_pair(fd))
            note_descriptor(fd, PIPE_OR_SOCKET);
    } else if (file_count == MAX_FILES) {
        note_obstacle("more than %d files are open", MAX_FILES);
    } else {
        /* A file that is only appended to is a log, which a new process would find as the last run left it
         * too. */
        bool can_change = (gs_syscall(SYS_fcntl, fd, F_GETFL) & (O_ACCMODE | O_APPEND)) == O_RDWR;
        if (can_change && (!*(bool *)may_watch || holds_a_lock(fd)))
            note_descriptor(fd, "a file is open for reading and writing");
        files[file_count].is_watched = can_change;
        files[file_count].changed = file.st_ctim;
        files[file_count].fd = fd;
        files[file_count++].offset = gs_syscall(SYS_lseek, fd, 0, SEEK_CUR);
    }
}

static void inspect_mappings(void) {
    char *maps = gs_reserve(0, MAPS_SIZE, PROT_READ | PROT_WRITE);
    gs_read_file("/proc/self/maps", maps, MAPS_SIZE);
    for (char *rest = maps, *line; (line = strsep(&rest, "\n"));) {
        const char *name = strchr(line, '/');
        const void *start = (const void *)strtoull(line, NULL, 16);
        if (strstr(line, " rw-s ") && start != gs.channel && start != gs_spins_shared_memory())
            note_obstacle("writable shared memory is mapped (%.*s)", NAME_SIZE, name ? name : "with no name");
    }
    gs_syscall(SYS_munmap, maps, MAPS_SIZE);
}

/* A fork can revive only parked threads, so any other thread but the caller is an obstacle. In chaos mode no
 * thread is parked. */
static void inspect_task(int tid, void *unused) {
    (void)unused;
    char path[48], name[32];
    FOR_EACH_THREAD (thread)
        if (thread->handle && *gs_thread_tid(thread) == tid &&
            (thread == gs_self || thread == gs_sched.at_checkpoint || thread->state == GS_RUNNABLE ||
             thread->state == GS_BLOCKED))
            return;
    snprintf(path, sizeof path, "/proc/self/task/%d/comm", tid);
    if (!gs_read_file(path, name, sizeof name))
        return;
    Dl_info library = {.dli_fname = ""};
    FOR_EACH_THREAD (thread)
        if (thread->handle && *gs_thread_tid(thread) == tid)
            dladdr((void *)thread->start, &library);
    note_obstacle("a thread that is not under control is running (%.*s%s%.*s)", (int)strcspn(name, "\n"),
                  name, *library.dli_fname ? ", in " : "", NAME_SIZE, basename(library.dli_fname));
}

static const char *find_obstacle(bool may_watch) {
    *obstacle = 0;
    file_count = 0;
    gs_forget_event_descriptors();
    gs_forget_pairs();
    gs_for_each_number("/proc/self/task", inspect_task, NULL);
    if (*gs_thread_tid(gs_self) != gs.process->pid)
        return note_obstacle("the snapshot point is not on the main thread");
    if (gs_has_relatives())
        return note_obstacle("a child process is running");
    inspect_mappings();
    gs_for_each_number("/proc/self/fd", inspect_descriptor, &may_watch);
    int lone_end = gs_end_without_partner();
    if (lone_end >= 0)
        note_descriptor(lone_end, PIPE_OR_SOCKET);
    return *obstacle ? obstacle : NULL;
}

const char *gs_why_not_forkable(void) {
    return find_obstacle(false);
}

const char *gs_begin_watching_files(void) {
    const char *found = find_obstacle(true);
    for (size_t i = 0; i < file_count && !found; i++)
        if (files[i].is_watched) {
            gs_syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = CLOCK_TICK});
            break;
        }
    return found;
}

const char *gs_which_file_changed(void) {
    for (size_t i = 0; i < file_count; i++) {
        struct stat now = {0};
        if (!files[i].is_watched)
            continue;
        gs_syscall(SYS_fstat, files[i].fd, &now);
        if (now.st_ctim.tv_sec != files[i].changed.tv_sec ||
            now.st_ctim.tv_nsec != files[i].changed.tv_nsec || holds_a_lock(files[i].fd))
            note_descriptor(files[i].fd, "a file that runs change is open for reading and writing");
    }
    return *obstacle ? obstacle : NULL;
}

void gs_rewind_files(void) {
    for (size_t i = 0; i < file_count; i++)
        gs_syscall(SYS_lseek, files[i].fd, files[i].offset, SEEK_SET);
}

/* Whether runs forked from this process would be independent of each other. */
#include "runtime/snapshot/snapshot.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define MAX_FILES 256
#define MAPS_SIZE (16 << 20)
#define MEMORY_DEVICES 1 /* the major number of /dev/null, /dev/zero and /dev/urandom */

static struct {
    int fd;
    off_t offset;
} files[MAX_FILES];
static size_t file_count;

static void inspect_descriptor(int fd, void *obstacle) {
    struct stat file;
    if (fd <= STDERR_FILENO || gs_syscall(SYS_fstat, fd, &file) != 0 || S_ISDIR(file.st_mode) ||
        (S_ISCHR(file.st_mode) && major(file.st_rdev) == MEMORY_DEVICES))
        return;
    if (!S_ISREG(file.st_mode) || file_count == MAX_FILES) {
        *(const char **)obstacle = S_ISCHR(file.st_mode) ? "a device is open" : "a pipe or socket is open";
        return;
    }
    long flags = gs_syscall(SYS_fcntl, fd, F_GETFL);
    if ((flags & O_ACCMODE) == O_RDWR)
        *(const char **)obstacle = "a file is open for reading and writing";
    files[file_count].fd = fd;
    files[file_count++].offset = gs_syscall(SYS_lseek, fd, 0, SEEK_CUR);
}

static bool has_shared_memory(void) {
    char *maps = gs_reserve(0, MAPS_SIZE, PROT_READ | PROT_WRITE);
    unsigned count = 0;
    gs_read_file("/proc/self/maps", maps, MAPS_SIZE);
    for (const char *at = maps; (at = strstr(at, " rw-s ")); at++)
        count++;
    gs_syscall(SYS_munmap, maps, MAPS_SIZE);
    return count > 1; /* one is the channel */
}

static void count_task(int tid, void *count) {
    (void)tid;
    ++*(unsigned *)count;
}

const char *gs_why_not_forkable(void) {
    const char *obstacle = NULL;
    unsigned tasks = 0;
    gs_for_each_number("/proc/self/task", count_task, &tasks);
    if (gs_sched.loose || tasks > (gs.settings.chaos ? 1 : gs_thread_count))
        return "a thread that is not under control is running";
    if (*gs_thread_tid(gs_self) != gs.process->pid)
        return "the snapshot point is not on the main thread";
    if (gs_has_relatives())
        return "a child process is running";
    if (has_shared_memory())
        return "writable shared memory is mapped";
    gs_for_each_number("/proc/self/fd", inspect_descriptor, &obstacle);
    return obstacle;
}

void gs_rewind_files(void) {
    for (size_t i = 0; i < file_count; i++)
        gs_syscall(SYS_lseek, files[i].fd, files[i].offset, SEEK_SET);
}

/* What every part of the runtime needs from its process: memory, files in /proc, and ways to end. */
#include "runtime/base/runtime.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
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

void gs_assertion_failed(const char *condition, const char *file, int line) {
    gs_refuse(125,
              "gilstress has a bug, and this run says nothing about the program: %s does not hold (%s:%d)",
              condition, basename(file), line);
}

uint64_t gs_stderr_inode(void) {
    struct stat file = {0};
    gs_syscall(SYS_fstat, STDERR_FILENO, &file);
    return file.st_ino;
}

bool gs_parent_reads_stderr(void) {
    return gs.is_child && gs_stderr_inode() != gs.channel->stderr_inode;
}

/* The calls that make or change a file and never wait for another thread. They note when the change was made;
 * stamps.h says why. */
#include "runtime/intercept/file_log.h"
#include "runtime/intercept/stamps.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void note_write(int fd) {
    if (fd >= 0 && gs_stamps_are_virtual())
        gs_stamps_note_write(fd);
}

/* Only asking tells whether O_CREAT without O_EXCL will make a file, or open one that is there. */
static bool will_change(int folder, const char *path, int flags) {
    if (!gs_time_is_virtual() || !(flags & (O_CREAT | O_TRUNC)))
        return false;
    return (flags & (O_EXCL | O_TRUNC)) || gs_syscall(SYS_faccessat, folder, path, F_OK) != 0;
}

/* Returns whether the call will change the file. */
__attribute__((always_inline)) static inline bool before_open(int folder, const char *path, int flags) {
    gs_file_point();
    if (gs_logs_files()) {
        bool creates =
            (flags & O_CREAT) && ((flags & O_EXCL) || gs_syscall(SYS_faccessat, folder, path, F_OK));
        gs_log_file(folder, path,
                    creates           ? GS_FILE_CREATE
                    : flags & O_TRUNC ? GS_FILE_TRUNCATE
                                      : GS_FILE_OPEN);
    }
    return will_change(folder, path, flags);
}

static int opened(int fd, bool changed) {
    if (changed)
        note_write(fd);
    return fd;
}

/* On x86-64 and aarch64 it does no harm to read a mode that the caller did not pass. */
#define MODE_AFTER(last)                     \
    ({                                       \
        va_list rest;                        \
        va_start(rest, last);                \
        mode_t given = va_arg(rest, mode_t); \
        va_end(rest);                        \
        given;                               \
    })

#define OPEN_FAMILY(open, openat, creat, fopen)                                          \
    GS_EXPORT int open(const char *path, int flags, ...) {                               \
        bool changes = before_open(AT_FDCWD, path, flags);                               \
        return opened(GS_REAL(open)(path, flags, MODE_AFTER(flags)), changes);           \
    }                                                                                    \
    GS_EXPORT int openat(int folder, const char *path, int flags, ...) {                 \
        bool changes = before_open(folder, path, flags);                                 \
        return opened(GS_REAL(openat)(folder, path, flags, MODE_AFTER(flags)), changes); \
    }                                                                                    \
    GS_EXPORT int creat(const char *path, mode_t mode) {                                 \
        before_open(AT_FDCWD, path, O_CREAT | O_TRUNC);                                  \
        return opened(GS_REAL(creat)(path, mode), true);                                 \
    }                                                                                    \
    GS_EXPORT FILE *fopen(const char *path, const char *mode) {                          \
        bool changes = before_open(AT_FDCWD, path,                                       \
                                   *mode == 'w'   ? O_CREAT | O_TRUNC                    \
                                   : *mode == 'a' ? O_CREAT                              \
                                                  : 0);                                  \
        FILE *stream = GS_REAL(fopen)(path, mode);                                       \
        opened(stream ? stream->_fileno : -1, changes);                                  \
        return stream;                                                                   \
    }
OPEN_FAMILY(open, openat, creat, fopen)
OPEN_FAMILY(open64, openat64, creat64, fopen64)

#define OFFSET_FAMILY(pread, pwrite, ftruncate)                                     \
    GS_EXPORT ssize_t pread(int fd, void *data, size_t size, off_t offset) {        \
        gs_before_file_call(fd, NULL, GS_FILE_READ);                                \
        return GS_REAL(pread)(fd, data, size, offset);                              \
    }                                                                               \
    GS_EXPORT ssize_t pwrite(int fd, const void *data, size_t size, off_t offset) { \
        gs_before_file_call(fd, NULL, GS_FILE_WRITE);                               \
        ssize_t written = GS_REAL(pwrite)(fd, data, size, offset);                  \
        note_write(written > 0 ? fd : -1);                                          \
        return written;                                                             \
    }                                                                               \
    GS_EXPORT int ftruncate(int fd, off_t size) {                                   \
        gs_before_file_call(fd, NULL, GS_FILE_TRUNCATE);                            \
        int result = GS_REAL(ftruncate)(fd, size);                                  \
        note_write(result == 0 ? fd : -1);                                          \
        return result;                                                              \
    }
OFFSET_FAMILY(pread, pwrite, ftruncate)
OFFSET_FAMILY(pread64, pwrite64, ftruncate64)

/* A stream writes past our wrappers. */
GS_EXPORT int fflush(FILE *stream) {
    int fd = stream && __fpending(stream) ? stream->_fileno : -1, result = GS_REAL(fflush)(stream);
    note_write(fd);
    return result;
}

GS_EXPORT int fclose(FILE *stream) {
    if (!stream || !gs_stamps_are_virtual())
        return GS_REAL(fclose)(stream);
    int fd = stream->_fileno, flushed = __fpending(stream) ? fflush(stream) : 0;
    gs_before_close(fd);
    int result = GS_REAL(fclose)(stream);
    return flushed ? flushed : result;
}

GS_EXPORT int mkdirat(int folder, const char *path, mode_t mode) {
    gs_before_file_call(folder, path, GS_FILE_CREATE);
    int result = GS_REAL(mkdirat)(folder, path, mode);
    if (result == 0 && gs_stamps_are_virtual())
        gs_stamps_note_change(folder, path, 0, NULL);
    return result;
}

GS_EXPORT int mkdir(const char *path, mode_t mode) {
    gs_before_file_call(AT_FDCWD, path, GS_FILE_CREATE);
    int result = GS_REAL(mkdir)(path, mode);
    if (result == 0 && gs_stamps_are_virtual())
        gs_stamps_note_change(AT_FDCWD, path, 0, NULL);
    return result;
}

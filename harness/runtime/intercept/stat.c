/* The calls that read and set a file's stamps. stamps.h says why they are wrapped. */
#include "runtime/intercept/file_log.h"
#include "runtime/intercept/stamps.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/time.h>
#include <utime.h>

static int translated(long result, struct stat *status) {
    if (result != 0 || !gs_stamps_are_virtual())
        return (int)gs_libc_result(result);
    struct gs_stamps file = {
        status->st_dev, status->st_ino, {status->st_atim, status->st_mtim, status->st_ctim}};
    gs_stamps_translate(&file);
    status->st_atim = file.times[GS_ACCESSED];
    status->st_mtim = file.times[GS_MODIFIED];
    status->st_ctim = file.times[GS_CHANGED];
    return 0;
}

__attribute__((always_inline)) static inline int stat_at(int folder, const char *path, void *status,
                                                         int flags) {
    gs_before_file_call(folder, path, GS_FILE_LOOK);
    return translated(gs_syscall(SYS_newfstatat, folder, path, status, flags), status);
}

static int stat_of(int fd, void *status) {
    return translated(gs_syscall(SYS_fstat, fd, status), status);
}

/* Code that was built against glibc before 2.33 calls the names with an x, which take a version first. */
#define STAT_FAMILY(stat)                                                                                  \
    GS_EXPORT int stat(const char *path, struct stat *status) {                                            \
        return stat_at(AT_FDCWD, path, status, 0);                                                         \
    }                                                                                                      \
    GS_EXPORT int l##stat(const char *path, struct stat *status) {                                         \
        return stat_at(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);                                       \
    }                                                                                                      \
    GS_EXPORT int f##stat(int fd, struct stat *status) {                                                   \
        return stat_of(fd, status);                                                                        \
    }                                                                                                      \
    GS_EXPORT int __x##stat(__attribute__((unused)) int version, const char *path, struct stat *status) {  \
        return stat(path, status);                                                                         \
    }                                                                                                      \
    GS_EXPORT int __lx##stat(__attribute__((unused)) int version, const char *path, struct stat *status) { \
        return l##stat(path, status);                                                                      \
    }                                                                                                      \
    GS_EXPORT int __fx##stat(__attribute__((unused)) int version, int fd, struct stat *status) {           \
        return f##stat(fd, status);                                                                        \
    }
STAT_FAMILY(stat)
STAT_FAMILY(stat64)

#define STAT_AT_FAMILY(fstatat, fxstatat, stat)                                               \
    GS_EXPORT int fstatat(int folder, const char *path, struct stat *status, int flags) {     \
        return stat_at(folder, path, status, flags);                                          \
    }                                                                                         \
    GS_EXPORT int fxstatat(__attribute__((unused)) int version, int folder, const char *path, \
                           struct stat *status, int flags) {                                  \
        return stat_at(folder, path, status, flags);                                          \
    }
STAT_AT_FAMILY(fstatat, __fxstatat, stat)
STAT_AT_FAMILY(fstatat64, __fxstatat64, stat64)

void gs_translate_statx(struct statx *status) {
    if (!gs_stamps_are_virtual())
        return;
    struct statx_timestamp *fields[GS_STAMP_COUNT] = {&status->stx_atime, &status->stx_mtime,
                                                      &status->stx_ctime, &status->stx_btime};
    struct gs_stamps file = {.device = makedev(status->stx_dev_major, status->stx_dev_minor),
                             .inode = status->stx_ino};
    for (size_t i = 0; i < GS_STAMP_COUNT; i++)
        file.times[i] = (struct timespec){fields[i]->tv_sec, fields[i]->tv_nsec};
    gs_stamps_translate(&file);
    for (size_t i = 0; i < GS_STAMP_COUNT; i++) {
        fields[i]->tv_sec = file.times[i].tv_sec;
        fields[i]->tv_nsec = file.times[i].tv_nsec;
    }
}

GS_EXPORT int statx(int folder, const char *path, int flags, unsigned mask, struct statx *status) {
    gs_before_file_call(folder, path, GS_FILE_LOOK);
    int result = GS_REAL(statx)(folder, path, flags, mask, status);
    if (result == 0)
        gs_translate_statx(status);
    return result;
}

void gs_note_utimensat(int folder, const char *path, const struct timespec *times, int flags) {
    static const struct timespec now[2] = {{0, UTIME_NOW}, {0, UTIME_NOW}};
    if (gs_stamps_are_virtual())
        gs_stamps_note_change(folder, path ? path : "", path ? flags : AT_EMPTY_PATH, times ? times : now);
}

static int noted(int result, int folder, const char *path, const struct timespec *times, int flags) {
    if (result == 0)
        gs_note_utimensat(folder, path, times, flags);
    return result;
}

/* The older calls set both stamps or neither, and the values are read back from the file. */
static const struct timespec *both_if(const void *given) {
    static const struct timespec both[2];
    return given ? both : NULL;
}

GS_EXPORT int utimensat(int folder, const char *path, const struct timespec times[2], int flags) {
    return noted(GS_REAL(utimensat)(folder, path, times, flags), folder, path, times, flags);
}

GS_EXPORT int futimens(int fd, const struct timespec times[2]) {
    return noted(GS_REAL(futimens)(fd, times), fd, NULL, times, 0);
}

GS_EXPORT int utime(const char *path, const struct utimbuf *times) {
    return noted(GS_REAL(utime)(path, times), AT_FDCWD, path, both_if(times), 0);
}

GS_EXPORT int utimes(const char *path, const struct timeval times[2]) {
    return noted(GS_REAL(utimes)(path, times), AT_FDCWD, path, both_if(times), 0);
}

GS_EXPORT int lutimes(const char *path, const struct timeval times[2]) {
    return noted(GS_REAL(lutimes)(path, times), AT_FDCWD, path, both_if(times), AT_SYMLINK_NOFOLLOW);
}

GS_EXPORT int futimes(int fd, const struct timeval times[2]) {
    return noted(GS_REAL(futimes)(fd, times), fd, NULL, both_if(times), 0);
}

GS_EXPORT int futimesat(int folder, const char *path, const struct timeval times[2]) {
    return noted(GS_REAL(futimesat)(folder, path, times), folder, path, both_if(times), 0);
}

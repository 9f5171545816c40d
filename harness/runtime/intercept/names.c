/* The calls that look for, add or remove a name in the file system, and need no more than a point. */
#include "runtime/intercept/file_log.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define WRAP(type, function, parameters, arguments, folder, path, operation) \
    GS_EXPORT type function parameters {                                     \
        gs_before_file_call(folder, path, GS_FILE_##operation);              \
        return GS_REAL(function) arguments; /* NOLINT */                     \
    }

// clang-format off
WRAP(int, access, (const char *path, int mode), (path, mode), AT_FDCWD, path, LOOK)
WRAP(int, faccessat, (int folder, const char *path, int mode, int flags), (folder, path, mode, flags),
     folder, path, LOOK)
WRAP(ssize_t, readlink, (const char *path, char *text, size_t size), (path, text, size), AT_FDCWD, path, READ)
WRAP(DIR *, opendir, (const char *path), (path), AT_FDCWD, path, LIST)
WRAP(DIR *, fdopendir, (int fd), (fd), fd, NULL, LIST)
WRAP(int, unlink, (const char *path), (path), AT_FDCWD, path, REMOVE)
WRAP(int, unlinkat, (int folder, const char *path, int flags), (folder, path, flags), folder, path, REMOVE)
WRAP(int, remove, (const char *path), (path), AT_FDCWD, path, REMOVE)
WRAP(int, rmdir, (const char *path), (path), AT_FDCWD, path, REMOVE)
WRAP(int, truncate, (const char *path, off_t size), (path, size), AT_FDCWD, path, TRUNCATE)
WRAP(int, truncate64, (const char *path, off64_t size), (path, size), AT_FDCWD, path, TRUNCATE)
WRAP(int, link, (const char *from, const char *to), (from, to), AT_FDCWD, to, CREATE)
WRAP(int, linkat, (int from_folder, const char *from, int folder, const char *to, int flags),
     (from_folder, from, folder, to, flags), folder, to, CREATE)
WRAP(int, symlink, (const char *from, const char *to), (from, to), AT_FDCWD, to, CREATE)
WRAP(int, symlinkat, (const char *from, int folder, const char *to), (from, folder, to), folder, to, CREATE)
// clang-format on

__attribute__((always_inline)) static inline void before_rename(int from_folder, const char *from, int folder,
                                                                const char *to) {
    gs_before_file_call(from_folder, from, GS_FILE_RENAME);
    if (gs_logs_files())
        gs_log_file(folder, to, GS_FILE_REPLACE);
}

/* Caches are filled by renaming a finished file into place, and change the steps of later processes. */
GS_EXPORT int rename(const char *from, const char *to) {
    const char *scratch = getenv("TMPDIR");
    if (gs.channel && !(scratch && strncmp(to, scratch, strlen(scratch)) == 0))
        gs.channel->wrote_cache = true;
    before_rename(AT_FDCWD, from, AT_FDCWD, to);
    return GS_REAL(rename)(from, to);
}

GS_EXPORT int renameat(int from_folder, const char *from, int folder, const char *to) {
    before_rename(from_folder, from, folder, to);
    return GS_REAL(renameat)(from_folder, from, folder, to);
}

/* glibc opens and removes shared memory past our wrappers, as a file in this folder. */
__attribute__((always_inline)) static inline void
before_shared_memory_call(const char *name, enum gs_file_operation operation) {
    char path[NAME_MAX + sizeof "/dev/shm/"];
    snprintf(path, sizeof path, "/dev/shm/%s", name + strspn(name, "/"));
    gs_before_file_call(AT_FDCWD, path, operation);
}

GS_EXPORT int shm_open(const char *name, int flags, mode_t mode) {
    before_shared_memory_call(name, flags & O_CREAT ? GS_FILE_CREATE : GS_FILE_OPEN);
    return GS_REAL(shm_open)(name, flags, mode);
}

GS_EXPORT int shm_unlink(const char *name) {
    before_shared_memory_call(name, GS_FILE_REMOVE);
    return GS_REAL(shm_unlink)(name);
}

/* Which files make up the C library. Both sides tell its code from the program's. */
#ifndef GS_PROTOCOL_GLIBC_H
#define GS_PROTOCOL_GLIBC_H

#include <stdbool.h>
#include <string.h>

/* Whether `name` is LIBRARY.so.N, or LIBRARY-2.NN.so, which is the name of the file itself before glibc 2.34.
 */
static inline bool gs_is_glibc_library(const char *name, const char *library) {
    size_t length = strlen(library);
    return strncmp(name, library, length) == 0 &&
           (strncmp(name + length, ".so", 3) == 0 || strncmp(name + length, "-2.", 3) == 0);
}

/* Before glibc 2.34, threads, dlopen() and timers each have a library of their own. */
static inline bool gs_is_libc(const char *path) {
    const char *name = basename(path);
    return gs_is_glibc_library(name, "libc") || gs_is_glibc_library(name, "libpthread") ||
           gs_is_glibc_library(name, "libdl") || gs_is_glibc_library(name, "librt");
}

static inline bool gs_is_loader(const char *path) {
    const char *name = basename(path);
    return strncmp(name, "ld-linux", strlen("ld-linux")) == 0 || gs_is_glibc_library(name, "ld");
}

#endif

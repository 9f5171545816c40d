/* Notices that the program maps memory which other processes can see. From then on each of its points is
 * worth a stall, and not only its system calls. */
#include "runtime/intercept/file_log.h"

#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>

#define MOST_MAPPINGS 32 /* The newest are remembered. */
#define NAME_SIZE 256

static struct mapping {
    uintptr_t start, size;
    char name[NAME_SIZE];
} mappings[MOST_MAPPINGS];
static unsigned mapping_count;

const char *gs_shared_memory_at(const void *address) {
    for (unsigned back = 1; back <= mapping_count && back <= MOST_MAPPINGS; back++) {
        const struct mapping *mapping = &mappings[(mapping_count - back) % MOST_MAPPINGS];
        if ((uintptr_t)address - mapping->start < mapping->size)
            return mapping->name;
    }
    return NULL;
}

/* The calling thread has the turn. */
static void remember(uintptr_t start, size_t size, int fd) {
    static char path[PATH_MAX];
    struct mapping *mapping = &mappings[mapping_count++ % MOST_MAPPINGS];
    *mapping = (struct mapping){.start = start, .size = size};
    if (fd >= 0 && gs_path_of_descriptor(fd, path))
        snprintf(mapping->name, NAME_SIZE, "%.*s", NAME_SIZE - 1, path);
    else
        snprintf(mapping->name, NAME_SIZE, "shared mapping %u", mapping_count);
    if (gs_has_family())
        gs_intercept_hooks.shares_memory();
}

/* An allocator calls this before our constructor has run, and looking up libc's own function may allocate. */
GS_EXPORT void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset) {
    long result = gs_syscall(SYS_mmap, address, size, protection, flags, fd, offset);
    if (result > 0 && (flags & MAP_SHARED) && (protection & PROT_WRITE)) {
        gs_member.shares_memory = true;
        if (gs_self && gs_known() && gs_self->state == GS_RUNNING)
            remember(result, size, flags & MAP_ANONYMOUS ? -1 : fd);
    }
    return (void *)gs_libc_result(result);
}

GS_EXPORT void *mmap64(void *address, size_t size, int protection, int flags, int fd, off64_t offset) {
    return mmap(address, size, protection, flags, fd, offset);
}

/* Notices that the program maps memory which other processes can see. From then on each of its points is
 * worth a stall, and not only its system calls. */
#include "runtime/intercept/intercept.h"

#include <sys/mman.h>

/* An allocator calls this before our constructor has run, and looking up libc's own function may allocate. */
GS_EXPORT void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset) {
    if (flags & MAP_SHARED)
        gs_member.shares_memory |= (protection & PROT_WRITE) != 0;
    return (void *)gs_libc_result(gs_syscall(SYS_mmap, address, size, protection, flags, fd, offset));
}

GS_EXPORT void *mmap64(void *address, size_t size, int protection, int flags, int fd, off64_t offset) {
    return mmap(address, size, protection, flags, fd, offset);
}

/* What the lender keeps in order to restore its memory. See lender.c. */
#ifndef GS_SNAPSHOT_RESTORE_H
#define GS_SNAPSHOT_RESTORE_H

#include "runtime/base/runtime.h"

#include <sys/uio.h>

#define GS_MOST_REGIONS 8192
#define GS_BATCH_SIZE 1024 /* the most pieces that the kernel copies in one call */
#define GS_LARGEST_PAGE (64 << 10)
#define GS_LENDER_STACK_SIZE (64 << 10)

struct gs_kept_mapping {
    uintptr_t start, end, file_start; /* The last is where the file's first byte would lie. */
    uint64_t device, inode;
    int protection;
    bool is_shared;
};

struct gs_own_pages {
    size_t count;
    struct gs_region {
        uint64_t start, end, categories;
    } regions[GS_MOST_REGIONS];
};

/* It fills a mapping of its own, which is the only memory of the lender that is never restored. */
struct gs_restorer {
    _Alignas(GS_LARGEST_PAGE) char stacks[2][GS_LENDER_STACK_SIZE]; /* the lender's, and a run's first */
    int template;                                                   /* its process id */
    size_t page;                                                    /* its size */

    /* These describe the lender as it was born. */
    uintptr_t heap_end, top;
    uint64_t mapped_size;
    size_t mapping_count;
    struct gs_kept_mapping mappings[GS_MOST_REGIONS];
    struct gs_own_pages at_birth;

    /* The rest is used during one restoration. */
    size_t cursor, copied, batch_count; /* a position in `mappings`, a number of pages, and one of pieces */
    struct gs_own_pages now;
    struct iovec batch[GS_BATCH_SIZE];
    uint64_t entries[GS_BATCH_SIZE];
    char maps[1 << 20];
};

/* Call the first in a fresh fork of the template. Both return false if the memory cannot be lent again, and
 * the second may then have restored a part of it. */
bool gs_note_memory(struct gs_restorer *restorer);
bool gs_restore_memory(struct gs_restorer *restorer);

#endif

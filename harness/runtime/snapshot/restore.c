/* Makes the lender's memory equal to the template's again, after a run has used it.
 *
 * The mappings are compared with those that the lender was born with. Then the kernel lists the pages that
 * are the process's own, as opposed to a file's. Such a page is unchanged if it is still shared with the
 * template, since a write would have copied it and the run's children are gone. All others are read from the
 * template.
 *
 * A run that has removed a mapping or a page may also have moved one, which nothing shows. So the lender
 * gives up then. It also does at a new shared mapping, which is how drivers attach themselves to a process.
 *
 * This code runs among what a run has left behind. It may call nothing in libc, where there may be
 * breakpoints, and keeps all of its state in `struct gs_restorer`. */
#include "runtime/snapshot/restore.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

/* Copying more pages for each run would be slower than a fork, and a new lender starts with none. */
#define MOST_COPIED_PAGES 16384

/* The request PAGEMAP_SCAN of Linux 6.7, which older headers lack. */
struct scan {
    uint64_t size, flags, start, end, walk_end, regions, capacity, most_pages;
    uint64_t inverted, all_of, any_of, reported;
};
#define SCAN_PAGES _IOWR('f', 16, struct scan)
enum { IS_FILE = 1 << 2, IS_PRESENT = 1 << 3, IS_SWAPPED = 1 << 4, IS_ZERO_PAGE = 1 << 5 };

/* Bits of a page's entry in /proc/self/pagemap. */
#define ENTRY_IS_EXCLUSIVE (1ull << 56)
#define ENTRY_IS_PRESENT (1ull << 63)

static uintptr_t lower(uintptr_t a, uintptr_t b) {
    return a < b ? a : b;
}

/* Reads a field of a line of /proc/self/maps, and goes past the character that ends it. */
static uint64_t read_field(const char **text, unsigned base) {
    uint64_t value = 0;
    for (char digit; (digit = *(*text)++) >= '0' && digit != ':';)
        value = value * base + (digit <= '9' ? digit - '0' : digit - 'a' + 10);
    return value;
}

/* Returns the next line. */
static const char *read_mapping(const char *line, struct gs_kept_mapping *mapping) {
    mapping->start = read_field(&line, 16);
    mapping->end = read_field(&line, 16);
    mapping->protection = (line[0] == 'r' ? PROT_READ : 0) | (line[1] == 'w' ? PROT_WRITE : 0) |
                          (line[2] == 'x' ? PROT_EXEC : 0);
    mapping->is_shared = line[3] == 's';
    line += sizeof "rwxp";
    uint64_t offset = read_field(&line, 16), major = read_field(&line, 16);
    mapping->device = major << 32 | read_field(&line, 16);
    mapping->inode = read_field(&line, 10);
    mapping->file_start = mapping->inode ? mapping->start - offset : 0;
    for (line--; *line != '\n'; line++)
        __asm__ volatile(""); /* The compiler must not make a call of this loop. */
    return line + 1;
}

static bool read_maps(struct gs_restorer *restorer) {
    size_t length = gs_read_file("/proc/self/maps", restorer->maps, sizeof restorer->maps);
    return length && length + 1 < sizeof restorer->maps;
}

static bool map_the_same(const struct gs_kept_mapping *a, const struct gs_kept_mapping *b) {
    return a->is_shared == b->is_shared && a->inode == b->inode && a->device == b->device &&
           a->file_start == b->file_start;
}

static bool restore_mappings(struct gs_restorer *restorer) {
    const struct gs_kept_mapping *kept = restorer->mappings, *last = kept + restorer->mapping_count;
    uint64_t found = 0;
    if ((uintptr_t)gs_syscall(SYS_brk, restorer->heap_end) != restorer->heap_end || !read_maps(restorer))
        return false;
    for (const char *line = restorer->maps; *line;) {
        struct gs_kept_mapping now;
        line = read_mapping(line, &now);
        for (uintptr_t start = now.start, end; start < now.end; start = end) {
            while (kept < last && kept->end <= start)
                kept++;
            if (kept == last || start < kept->start) {
                end = kept == last ? now.end : lower(now.end, kept->start);
                if (now.is_shared || gs_syscall(SYS_munmap, start, end - start) != 0)
                    return false;
                continue;
            }
            end = lower(now.end, kept->end);
            found += end - start;
            if (!map_the_same(&now, kept) ||
                (now.protection != kept->protection &&
                 gs_syscall(SYS_mprotect, start, end - start, kept->protection) != 0))
                return false;
        }
    }
    return found == restorer->mapped_size;
}

static bool list_between(long pagemap, uintptr_t start, uintptr_t end, struct gs_own_pages *list) {
    struct scan scan = {.size = sizeof scan,
                        .flags = 0,
                        .start = start,
                        .end = end,
                        .walk_end = 0,
                        .regions = (uintptr_t)(list->regions + list->count),
                        .capacity = GS_MOST_REGIONS - list->count,
                        .most_pages = 0,
                        .inverted = IS_FILE | IS_ZERO_PAGE,
                        .all_of = IS_FILE | IS_ZERO_PAGE,
                        .any_of = IS_PRESENT | IS_SWAPPED,
                        .reported = 0};
    long count = start < end ? gs_syscall(SYS_ioctl, pagemap, SCAN_PAGES, &scan) : 0;
    list->count += count > 0 ? count : 0;
    return count >= 0 && list->count < GS_MOST_REGIONS;
}

/* The lender's own memory is left out. */
static bool list_own_pages(const struct gs_restorer *restorer, long pagemap, struct gs_own_pages *list) {
    list->count = 0;
    return list_between(pagemap, 0, (uintptr_t)restorer, list) &&
           list_between(pagemap, (uintptr_t)(restorer + 1), restorer->top, list);
}

static bool copy_batch(struct gs_restorer *restorer) {
    long size = 0;
    size_t count = restorer->batch_count;
    for (size_t i = 0; i < count; i++)
        size += (long)restorer->batch[i].iov_len;
    restorer->batch_count = 0;
    return gs_syscall(SYS_process_vm_readv, restorer->template, restorer->batch, count, restorer->batch,
                      count, 0) == size;
}

static bool copy_from_template(struct gs_restorer *restorer, uintptr_t start, uintptr_t end) {
    struct iovec *next = restorer->batch + restorer->batch_count;
    restorer->copied += (end - start) / restorer->page;
    if (restorer->batch_count && (uintptr_t)next[-1].iov_base + next[-1].iov_len == start) {
        next[-1].iov_len += end - start;
        return true;
    }
    *next = (struct iovec){(void *)start, end - start};
    return ++restorer->batch_count < GS_BATCH_SIZE || copy_batch(restorer);
}

/* For pages that the lender was born with. A changed one that cannot be written makes the copy fail. */
static bool restore_old_pages(struct gs_restorer *restorer, long pagemap, uintptr_t start, uintptr_t end) {
    size_t page = restorer->page, entry_size = sizeof *restorer->entries;
    while (start < end) {
        size_t count = lower((end - start) / page, GS_BATCH_SIZE);
        if (gs_syscall(SYS_pread64, pagemap, restorer->entries, count * entry_size,
                       start / page * entry_size) != (long)(count * entry_size))
            return false;
        for (size_t i = 0; i < count; i++, start += page)
            if ((restorer->entries[i] & (ENTRY_IS_PRESENT | ENTRY_IS_EXCLUSIVE)) != ENTRY_IS_PRESENT &&
                !copy_from_template(restorer, start, start + page))
                return false;
    }
    return true;
}

/* For pages that were blank or a file's when the lender was born. They are kept where that is possible, since
 * the next run will want them too. A blank one is not read from the template, because a program can ask that
 * forks find a page wiped. */
static bool restore_new_pages(struct gs_restorer *restorer, uintptr_t start, uintptr_t last) {
    for (uintptr_t end; start < last; start = end) {
        while (restorer->mappings[restorer->cursor].end <= start)
            restorer->cursor++;
        const struct gs_kept_mapping *mapping = &restorer->mappings[restorer->cursor];
        end = lower(last, mapping->end);
        if (mapping->is_shared)
            continue;
        if (!(mapping->protection & PROT_WRITE)) {
            if (gs_syscall(SYS_madvise, start, end - start, MADV_DONTNEED) != 0)
                return false;
        } else if (mapping->inode) {
            if (!copy_from_template(restorer, start, end))
                return false;
        } else {
            restorer->copied += (end - start) / restorer->page;
            if (restorer->copied > MOST_COPIED_PAGES)
                return false;
            for (volatile uint64_t *word = (uint64_t *)start; word < (uint64_t *)end; word++)
                *word = 0;
        }
    }
    return true;
}

static bool restore_pages(struct gs_restorer *restorer, long pagemap) {
    const struct gs_region *old = restorer->at_birth.regions, *last = old + restorer->at_birth.count;
    restorer->cursor = restorer->copied = 0;
    if (!list_own_pages(restorer, pagemap, &restorer->now))
        return false;
    for (size_t i = 0; i < restorer->now.count; i++) {
        uintptr_t start = restorer->now.regions[i].start, end = restorer->now.regions[i].end;
        for (; old < last && old->start < end; start = old++->end)
            if (old->start < start || old->end > end || !restore_new_pages(restorer, start, old->start) ||
                !restore_old_pages(restorer, pagemap, old->start, old->end))
                return false;
        if (!restore_new_pages(restorer, start, end))
            return false;
    }
    return old == last && restorer->copied <= MOST_COPIED_PAGES && copy_batch(restorer);
}

static long open_pagemap(void) {
    return gs_syscall(SYS_openat, AT_FDCWD, "/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
}

bool gs_note_memory(struct gs_restorer *restorer) {
    restorer->heap_end = gs_syscall(SYS_brk, 0);
    if (!read_maps(restorer))
        return false;
    for (const char *line = restorer->maps; *line;) {
        if (restorer->mapping_count == GS_MOST_REGIONS)
            return false;
        struct gs_kept_mapping *mapping = &restorer->mappings[restorer->mapping_count++];
        line = read_mapping(line, mapping);
        restorer->mapped_size += mapping->end - mapping->start;
        /* The list may end with a page of the kernel's, whose address has the top bit set. */
        restorer->top = (intptr_t)mapping->end > 0 ? mapping->end : restorer->top;
    }
    long pagemap = open_pagemap();
    bool works = list_own_pages(restorer, pagemap, &restorer->at_birth);
    gs_syscall(SYS_close, pagemap);
    return works;
}

bool gs_restore_memory(struct gs_restorer *restorer) {
    long pagemap = open_pagemap();
    bool works = restore_mappings(restorer) && restore_pages(restorer, pagemap);
    gs_syscall(SYS_close, pagemap);
    return works;
}

/* _dl_find_object(), which tells the library of an address and takes no lock. Our copy of the unwinder calls
 * it, and glibc has had it only since 2.35. dl_iterate_phdr() cannot stand in for it, since that takes a lock
 * which a parked thread may hold. So on an older glibc we read the loader's list ourselves. */
#include "runtime/base/real.h"
#include "runtime/base/runtime.h"

#include <sys/auxv.h>

#define WORDS_SEARCHED 128 /* of a struct link_map, which is longer than that in each of those releases */

/* These fields follow each other in the private part of a struct link_map. */
struct headers {
    const ElfW(Phdr) * first;
    uintptr_t entry_point;
    uint16_t count;
};

/* The kernel tells us the values for the program, which is first in the list. That shows where they lie. */
static size_t offset_of_headers(void) {
    static size_t offset;
    const uintptr_t *words = (const uintptr_t *)_r_debug.r_map;
    for (size_t i = 0; !offset && i < WORDS_SEARCHED; i++)
        if (words[i] == getauxval(AT_PHDR) && words[i + 1] == getauxval(AT_ENTRY))
            offset = i * sizeof *words;
    return offset;
}

static struct dl_find_object describe(struct link_map *library, const struct headers *headers) {
    uintptr_t start = UINTPTR_MAX, end = 0, unwind_table = 0;
    for (const ElfW(Phdr) *part = headers->first; part < headers->first + headers->count; part++) {
        uintptr_t at = library->l_addr + part->p_vaddr;
        if (part->p_type == PT_LOAD && at < start)
            start = at;
        if (part->p_type == PT_LOAD && at + part->p_memsz > end)
            end = at + part->p_memsz;
        if (part->p_type == PT_GNU_EH_FRAME)
            unwind_table = at;
    }
    return (struct dl_find_object){.dlfo_map_start = (void *)start,
                                   .dlfo_map_end = (void *)end,
                                   .dlfo_link_map = library,
                                   .dlfo_eh_frame = (void *)unwind_table};
}

static int find_in_list(void *address, struct dl_find_object *result) {
    size_t offset = offset_of_headers();
    for (struct link_map *library = _r_debug.r_map; offset && library; library = library->l_next) {
        if ((uintptr_t)address < library->l_addr)
            continue;
        *result = describe(library, (const struct headers *)((const char *)library + offset));
        if (address >= result->dlfo_map_start && address < result->dlfo_map_end)
            return 0;
    }
    return -1;
}

/* The program does not see this definition. */
__attribute__((used, visibility("hidden"))) int _dl_find_object(void *address,
                                                                struct dl_find_object *result) {
    return GS_REAL_OR(_dl_find_object, find_in_list)(address, result);
}

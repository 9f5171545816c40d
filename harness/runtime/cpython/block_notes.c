/* A sparse table with one byte for each 16 bytes of the address space. It is exact, where a hash table of a
 * fixed size would forget blocks according to their addresses, on which no decision may depend. */
#include "runtime/cpython/ft_objects.h"

#include <sys/mman.h>

#define GRAIN 16
#define REGION (4u << 20) /* Its notes take 256 KB, which is little against a limit on the address space. */
#define REGIONS 4096      /* That covers 16 GB of small objects. */

static struct region {
    _Atomic uintptr_t number; /* counted from 1; 0 in an empty slot */
    uint8_t *_Atomic notes;
} regions[REGIONS];

uint8_t *gs_block_note(const void *address, bool create) {
    uintptr_t number = (uintptr_t)address / REGION + 1;
    for (size_t step = 0; step < REGIONS; step++) {
        struct region *region = &regions[(number + step) % REGIONS];
        uintptr_t found = region->number;
        if (!found && !create)
            return NULL;
        if (!found && atomic_compare_exchange_strong(&region->number, &found, number))
            region->notes = gs_try_reserve(0, REGION / GRAIN, PROT_READ | PROT_WRITE);
        else if (found != number)
            continue;
        uint8_t *notes = region->notes;
        return notes ? notes + (uintptr_t)address % REGION / GRAIN : NULL;
    }
    return NULL;
}

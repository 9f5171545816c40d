/* A heap for small Python objects, in the place of pymalloc. It does two things for us.
 *
 * Each run allocates from fresh pages at a fixed address, so sets and dicts that are ordered by address
 * come out the same whatever ASLR, the environment or set-up did.
 *
 * A freed block is held back and filled with a pointer into a region that faults. That pointer encodes
 * which block it was, so a later use names the object. The GIL guards all of this.
 *
 * The heap and that region lie far from where Linux puts anything. So the heap is mapped only as it grows,
 * and the region not at all, and they take little from a limit on the program's address space. */
#include "runtime/cpython/api.h"

#include <sys/mman.h>

#define HEAP_ADDRESS 0x200000000000ull
#define HALF (8ull << 30) /* one for set-up, one for the run */
#define POISON_ADDRESS 0x210000000000ull
#define POISON_SPAN 0x10000ull /* for each block; larger than any field's offset */
#define POISON_SERIALS 32768   /* with more, 3.12 would read some poison as an immortal count */
#define CHUNK (2 << 20)        /* mapped at a time; most runs need no second one */
#define PAGE 4096
#define GRAIN 16
#define CLASSES (GS_HEAP_LARGEST / GRAIN + 1)
#define HELD_BACK 2048
#define PREFETCHED 4 /* by the time that a block is verified, it has left the cache */

static char *heap, *poison, *run_half, *next_page, *end;
static char *mapped_end; /* of the half in use; NULL if the whole heap is mapped */
static long live_blocks;
static uint8_t *class_of_page;
static struct size_class {
    uintptr_t *spare;
    char *next, *end;
} classes[CLASSES];

typedef uintptr_t grain __attribute__((vector_size(GRAIN), may_alias));

static struct freed {
    uintptr_t *block;
    uintptr_t type_words[3];
    uint32_t serial, thread;
} held[HELD_BACK];
static uint32_t serial, first_serial;
static gs_ref watched_stack;

static bool map_chunk(uintptr_t address) {
    return gs_try_reserve(address, CHUNK, PROT_READ | PROT_WRITE) != NULL;
}

void gs_heap_init(void) {
    if (heap)
        return;
    if (map_chunk(HEAP_ADDRESS) && map_chunk(HEAP_ADDRESS + HALF)) {
        heap = (char *)HEAP_ADDRESS;
        poison = (char *)POISON_ADDRESS;
        mapped_end = heap + CHUNK;
    } else { /* A sanitizer may have taken our addresses. Anywhere else, we must claim all the room now. */
        heap = gs_reserve(0, 2 * HALF, PROT_READ | PROT_WRITE);
        poison = gs_reserve(POISON_ADDRESS, POISON_SERIALS * POISON_SPAN, PROT_NONE);
    }
    class_of_page = gs_reserve(0, 2 * HALF / PAGE, PROT_READ | PROT_WRITE);
    run_half = next_page = heap;
    end = heap + HALF;
}

void gs_heap_begin_run(void) {
    if (!heap)
        return;
    run_half = next_page = heap + HALF;
    end = run_half + HALF;
    if (mapped_end)
        mapped_end = run_half + CHUNK;
    __builtin_memset(classes, 0, sizeof classes);
    first_serial = serial = 0;
}

static bool has_next_page(void) {
    if (next_page != end && next_page == mapped_end && map_chunk((uintptr_t)mapped_end))
        mapped_end += CHUNK;
    return next_page != end && next_page != mapped_end;
}

long gs_heap_live_blocks(void) {
    return live_blocks;
}

bool gs_heap_owns(const void *block) {
    return heap && (uintptr_t)block - (uintptr_t)heap < 2 * HALF;
}

static size_t grains_in(const void *block) {
    return class_of_page[((uintptr_t)block - (uintptr_t)heap) / PAGE];
}

size_t gs_heap_size_of(const void *block) {
    return grains_in(block) * GRAIN;
}

void *gs_heap_allocate(size_t size) {
    size_t index = size ? (size + GRAIN - 1) / GRAIN : 1;
    struct size_class *class = &classes[index];
    uintptr_t *block = class->spare;
    if (block) {
        class->spare = (uintptr_t *)*block;
        live_blocks++;
        return block;
    }
    if ((size_t)(class->end - class->next) < index * GRAIN) {
        if (!has_next_page())
            return NULL;
        class_of_page[(next_page - heap) / PAGE] = index;
        class->next = next_page;
        class->end = next_page += PAGE;
    }
    live_blocks++;
    class->next += index * GRAIN;
    return class->next - index * GRAIN;
}

static uintptr_t poison_for(uint32_t number) {
    return (uintptr_t)poison + number % POISON_SERIALS * POISON_SPAN + POISON_SPAN / 2;
}

static void describe(struct gs_failure_record *failure, const struct freed *freed) {
    failure->subject = gs_log_text(gs_type_name_among(freed->type_words));
    failure->other_thread = freed->thread;
    failure->free_serial = freed->serial + 1;
    failure->other_stack = freed->serial + 1 == gs.plan.watched_free ? watched_stack : 0;
}

__attribute__((cold, noinline)) static void fail(enum gs_failure_kind kind, const struct freed *freed,
                                                 const char *how) {
    struct gs_failure_record *failure = gs_python_hooks.failure_begin(kind);
    describe(failure, freed);
    failure->message = gs_log_text(how);
    gs_python_hooks.fail(NULL);
}

static inline void verify(const struct freed *freed, size_t grains) {
    const grain *block = (const grain *)freed->block;
    uintptr_t expected = poison_for(freed->serial);
    /* Most objects have one or two grains, and a loop over those would mostly be mispredicted. */
    grain differences = (block[0] ^ expected) | (block[grains - 1] ^ expected);
    for (size_t i = 1; i < grains - 1; i++)
        differences |= block[i] ^ expected;
    if ((differences[0] | differences[1]) && gs_self)
        fail(GS_FAIL_USE_AFTER_FREE, freed, "written to");
}

void gs_heap_verify(void) {
    gs_ft_verify();
    for (uint32_t number = first_serial; number != serial; number++)
        verify(&held[number % HELD_BACK], grains_in(held[number % HELD_BACK].block));
}

__attribute__((cold, noinline)) static void fail_if_held_back(const void *block) {
    for (uint32_t number = first_serial; number != serial; number++)
        if (held[number % HELD_BACK].block == block)
            fail(GS_FAIL_DOUBLE_DEALLOC, &held[number % HELD_BACK], "freed");
}

static void recycle(const struct freed *oldest) {
    size_t grains = grains_in(oldest->block);
    verify(oldest, grains);
    first_serial++;
    __builtin_prefetch(held[(first_serial + PREFETCHED) % HELD_BACK].block, 1);
    if ((char *)oldest->block >= run_half) {
        *oldest->block = (uintptr_t)classes[grains].spare;
        classes[grains].spare = oldest->block;
    }
}

void gs_heap_free(void *block) {
    uintptr_t *words = block;
    size_t grains = grains_in(block);
    if (words[1] - (uintptr_t)poison < POISON_SERIALS * POISON_SPAN && words[2 * grains - 1] == words[1])
        fail_if_held_back(block);

    GS_TELL_OBSERVER(mark, GS_ACCESS_FREE, block, gs_heap_size_of(block));
    live_blocks--;
    struct freed *slot = &held[serial % HELD_BACK];
    if (serial - first_serial == HELD_BACK)
        recycle(slot);
    *slot = (struct freed){words,
                           {words[1], grains > 1 ? words[3] : 0, grains > 2 ? words[5] : 0},
                           serial,
                           gs_self ? gs_self->id : 0};
    if (serial + 1 == gs.plan.watched_free && gs_self)
        watched_stack = gs_log_stack(gs_self);
    grain *filled = block, filling = (grain){0} + poison_for(serial++);
    filled[0] = filled[grains - 1] = filling;
    for (size_t i = 1; i < grains - 1; i++)
        filled[i] = filling;
}

void gs_heap_explain_fault(struct gs_failure_record *failure) {
    gs_ft_explain_fault(failure);
    uintptr_t offset = failure->address - (uintptr_t)poison;
    if (!poison || offset >= POISON_SERIALS * POISON_SPAN)
        return;
    const struct freed *freed = &held[offset / POISON_SPAN % HELD_BACK];
    failure->kind = GS_FAIL_USE_AFTER_FREE;
    failure->message = gs_log_text("used");
    if (freed->block && freed->serial % POISON_SERIALS == offset / POISON_SPAN)
        describe(failure, freed);
}

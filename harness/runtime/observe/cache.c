/* The cache of translated code, and its tables.
 *
 * The forks of one template have the same code at the same addresses, so they share one cache, and only the
 * first of them pays for translating. A library that a run loads for itself may be another one in the next
 * run. So each block knows its library, direct jumps stay within a library, and the lookups that lead from
 * one library to another are forgotten whenever a library that they may lead to is not loaded.
 *
 * Whatever cannot be translated runs natively: the thread leaves the cache, and enters it again at its next
 * point. A thread that starts or ends runs beside the one that has the turn, so a lock guards the tables. */
#include "runtime/observe/observe.h"
#include "runtime/observe/parts.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#define CACHE_ADDRESS 0x220000000000ull /* a hint, far from where the program's own mappings go */
#define CODE_SIZE (32u << 20)
#define DATA_SIZE (48u << 20)
#define BLOCK_SLOTS (1u << 18)
#define MOST_BLOCKS (BLOCK_SLOTS / 4 * 3)
#define ACCESSOR_SLOTS (2 * GS_MAX_ACCESSORS)
#define MOST_REPLACEMENTS 24
/* Locks are inferred from exchanges, and one that went unlogged would seem never to be taken or released. So
 * the first of these get a counter of two bytes, which is some thousands when both are filled with this. */
#define MOST_EXCHANGES 4096
#define EXCHANGE_FILLING 0x10
#define PAGE 4096

struct cache {
    atomic_bool locked;
    bool is_reusable;
    uint32_t block_count, accessor_count, exchange_count;
    bool has_lookups[GS_MAX_LIBRARIES];
    struct gs_code_space space;
    struct gs_block blocks[BLOCK_SLOTS];
    struct known_accessor {
        uint32_t accessor, exchange; /* The second counts from 1, and is 0 for none. */
    } known[ACCESSOR_SLOTS];
    uint8_t allowances[GS_MAX_ACCESSORS];
    uint16_t exchange_allowances[MOST_EXCHANGES];
    _Alignas(PAGE) uint8_t code[CODE_SIZE];
    uint8_t data[DATA_SIZE];
};
_Static_assert(sizeof(struct cache) < GS_CACHE_ADDRESS_SPACE, "the program's limit must allow for the cache");

static struct cache *cache;
static GS_THREAD_LOCAL bool is_inside;
static int current_library; /* of the block that is being translated */
static uint8_t current_allowance;
static struct { uintptr_t function, replacement; } replacements[MOST_REPLACEMENTS];
static unsigned replacement_count;

void gs_observe_prepare_forks(void) {
    long address = gs_syscall(SYS_mmap, CACHE_ADDRESS, sizeof *cache, PROT_READ | PROT_WRITE | PROT_EXEC,
                              MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    cache = address < 0 ? NULL : (struct cache *)address;
}

bool gs_cache_contains(uintptr_t address) {
    return cache && address - (uintptr_t)cache->code < CODE_SIZE;
}

static void note_native(const char *what) {
    gs_note(GS_NOTE_UNSEARCHED, "Races inside native code were not searched %s.", what);
}

void gs_cache_replace(const void *function, const void *replacement) {
    if (replacement_count < MOST_REPLACEMENTS) {
        replacements[replacement_count].function = (uintptr_t)function;
        replacements[replacement_count++].replacement = (uintptr_t)replacement;
    }
}

/* These two differ so that the compiler cannot make one function of them. */
__attribute__((noinline)) static void way_out(void) {
    __asm__ volatile("# A thread that calls this goes on natively." ::: "memory");
}

static void already_inside(void) {
    __asm__ volatile("# This stands in for gs_machine_enter()." ::: "memory");
}

static void clear(void) {
    if (cache->space.code) {
        memset(cache->blocks, 0, sizeof cache->blocks);
        memset(cache->known, 0, sizeof cache->known);
    }
    cache->block_count = cache->exchange_count = gs.channel->accesses.library_count = 0;
    cache->accessor_count = gs.channel->accesses.accessor_count = GS_FIRST_ACCESSOR;
    cache->space.code = cache->code;
    cache->space.data = cache->data;
    gs_machine_clear_space(&cache->space);
    cache->locked = false;
}

static void forget_stale_lookups(void) {
    bool stale = false;
    gs_libraries_refresh();
    for (unsigned i = 0; i < GS_MAX_LIBRARIES; i++)
        stale |= cache->has_lookups[i] && !gs_library_is_loaded(i);
    if (stale) {
        gs_machine_forget_lookups(&cache->space);
        memset(cache->has_lookups, 0, sizeof cache->has_lookups);
    }
}

bool gs_cache_open(void) {
    const char *obstacle =
        gs_has_sanitizer() ? "because the program runs under a sanitizer" : gs_machine_start();
    if (!obstacle && !cache)
        gs_observe_prepare_forks();
    if (obstacle || !cache) {
        note_native(obstacle ? obstacle : "because no executable memory could be mapped");
        return false;
    }
    /* Traps for stops are part of the code. A run that was killed with the lock held left its work half done.
     */
    bool has_traps = gs.plan.instructions[0].offset != 0;
    if (!cache->is_reusable || cache->locked || has_traps)
        clear();
    cache->is_reusable = !has_traps;
    forget_stale_lookups();
    gs_cache_replace((void *)gs_machine_enter, (void *)already_inside);
    return true;
}

static void lock(void) {
    while (atomic_exchange(&cache->locked, true))
        gs_syscall(SYS_sched_yield);
}

void gs_cache_after_unload(void) {
    gs_cache_leave(); /* Translated code could not miss while we hold the lock. */
    lock();
    forget_stale_lookups();
    cache->locked = false;
}

void gs_cache_enter(void) {
    if (is_inside)
        return;
    is_inside = true;
    gs_machine_enter(cache->space.ask);
}

void gs_cache_leave(void) {
    way_out();
    is_inside = false;
}

void gs_cache_allow(uint8_t times) {
    memset(cache->allowances, current_allowance = times, cache->accessor_count);
    memset(cache->exchange_allowances, EXCHANGE_FILLING, cache->exchange_count * sizeof(uint16_t));
}

/* An instruction may be part of several blocks, and is the same accessor in all of them. */
static struct known_accessor *slot_for_accessor(const struct gs_accessor *accessor) {
    for (uint64_t i = gs_mix(accessor->instruction, accessor->operand);; i++) {
        struct known_accessor *slot = &cache->known[i % ACCESSOR_SLOTS];
        if (!slot->accessor ||
            memcmp(&gs.channel->accesses.accessors[slot->accessor], accessor, sizeof *accessor) == 0)
            return slot;
    }
}

struct gs_allowance gs_cache_add_accessor(struct gs_accessor accessor, uintptr_t constant) {
    struct gs_access_log *log = &gs.channel->accesses;
    const struct gs_library *library = &log->libraries[current_library];
    /* A jump through a constant is logged all the same: a thread is stopped there for what it does in libc.
     */
    if (constant >= library->code_start && constant < library->variables_start &&
        !(accessor.flags & GS_BRANCHES))
        return (struct gs_allowance){0};
    accessor.library = current_library;
    accessor.flags |= gs_library_role(current_library) == GS_LIBRARY_LIBC ? GS_IN_LIBC : 0;
    struct known_accessor *slot = slot_for_accessor(&accessor);
    if (!slot->accessor && cache->accessor_count == GS_MAX_ACCESSORS) {
        note_native("in all of the program, since it runs too much of it");
        return (struct gs_allowance){0};
    }
    if (!slot->accessor) {
        slot->accessor = cache->accessor_count++;
        log->accessors[slot->accessor] = accessor;
        log->accessor_count = cache->accessor_count;
        cache->allowances[slot->accessor] = current_allowance;
        if ((accessor.flags & GS_EXCHANGES) && cache->exchange_count < MOST_EXCHANGES) {
            memset(&cache->exchange_allowances[cache->exchange_count], EXCHANGE_FILLING, sizeof(uint16_t));
            slot->exchange = ++cache->exchange_count;
        }
    }
    return slot->exchange
               ? (struct gs_allowance){slot->accessor, &cache->exchange_allowances[slot->exchange - 1], 2}
               : (struct gs_allowance){slot->accessor, &cache->allowances[slot->accessor], 1};
}

static struct gs_block *slot_for_block(uintptr_t address, int library) {
    for (uint64_t i = gs_mix(address, library);; i++) {
        struct gs_block *block = &cache->blocks[i % BLOCK_SLOTS];
        if (!block->address || (block->address == address && block->library == library))
            return block;
    }
}

const uint8_t *gs_cache_find(uintptr_t address) {
    return slot_for_block(address, current_library)->code;
}

static bool has_room(void) {
    return cache->block_count < MOST_BLOCKS && cache->space.code + GS_BLOCK_ROOM < cache->code + CODE_SIZE &&
           cache->space.data + GS_BLOCK_ROOM < cache->data + DATA_SIZE;
}

static uint8_t *translate(uintptr_t address) {
    for (unsigned i = 0; i < replacement_count; i++)
        if (replacements[i].function == address) {
            address = replacements[i].replacement;
            break;
        }
    if ((current_library = gs_library_at(address)) == GS_NO_LIBRARY)
        return NULL;
    enum gs_logging logging = gs_library_role(current_library) != GS_LIBRARY_UNLOGGED ? GS_LOG_ACCESSES
                              : gs_is_our_code(address)                               ? GS_LOG_OUR_CALLS
                                                                                      : GS_LOG_NOTHING;
    return gs_machine_translate(&cache->space, address, logging);
}

/* The loader calls into a library before it lists it, and is no place to ask for the list. */
static int find_library(uintptr_t address) {
    int library = gs_library_at(address);
    if (library != GS_NO_LIBRARY || !gs_self || gs_is_in_loader(gs_self))
        return library;
    gs_libraries_refresh();
    if ((library = gs_library_at(address)) == GS_NO_LIBRARY)
        note_native("in code that the program makes as it runs, as a JIT or a ctypes callback does");
    return library;
}

static struct gs_block *block_for(uintptr_t address) {
    int library = address == (uintptr_t)way_out ? GS_NO_LIBRARY : find_library(address);
    if (library == GS_NO_LIBRARY)
        return NULL;
    if (!has_room()) {
        note_native("in all of the program, since it runs too much of it");
        cache->is_reusable = false;
        return NULL;
    }
    struct gs_block *block = slot_for_block(address, library);
    if (!block->address) {
        *block = (struct gs_block){.address = address, .code = translate(address), .library = library};
        cache->block_count++;
    }
    if (!block->code)
        gs_note(
            GS_NOTE_UNSEARCHED,
            "Races inside native code were not searched just after an instruction in %.80s that gilstress "
            "cannot follow, such as a trap.",
            gs.channel->accesses.libraries[library].name.file);
    return block->code ? block : NULL;
}

/* This runs natively, at any place in the program's code, with its registers saved. */
__attribute__((used)) uintptr_t gs_cache_miss(uintptr_t address, uint8_t *jump) {
    int saved_errno = errno;
    bool was_busy = gs_self && gs_set_busy(gs_self, true);
    struct gs_block *block = NULL;
    if (*gs.not_forked && gs_observer) {
        lock();
        block = block_for(address);
        if (block && jump) {
            gs_machine_link(jump, block->code);
        } else if (block) {
            gs_machine_add_lookup(&cache->space, block);
            cache->has_lookups[block->library] = true;
        }
        cache->locked = false;
    }
    is_inside = block != NULL;
    if (gs_self)
        gs_set_busy(gs_self, was_busy);
    errno = saved_errno;
    return block ? (uintptr_t)block->code : address;
}

/* A hash of the program's state, by which endless.c tells that a loop gets nowhere. What the runtime keeps
 * for itself is left out, since its counts and its clock go on. */
#include "runtime/detect/detect.h"
#include "runtime/observe/observe.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE ((size_t)getpagesize())
#define MAPS_LIMIT (1 << 20)
#define PAGES_AT_A_TIME 65536
#define MOST_FRAMES 256
#define THREAD_RECORD 8192 /* bytes; glibc's record of a thread ends within half of this */

extern const char gs_first_byte[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));
extern const char gs_last_byte[] __asm__("_end") __attribute__((visibility("hidden")));

static char *maps;
static unsigned char *is_resident;

struct range {
    uintptr_t start, end;
    uint64_t hash;
    uintptr_t end_of_code; /* Code objects are left out, since the interpreter keeps counters in them. */
};

static bool overlaps(uintptr_t page, const void *start, size_t size) {
    return page + PAGE > (uintptr_t)start && page < (uintptr_t)start + size;
}

static bool is_ours(uintptr_t page) {
    if (overlaps(page, gs_first_byte, gs_last_byte - gs_first_byte) ||
        overlaps(page, maps, MAPS_LIMIT + PAGES_AT_A_TIME))
        return true;
    FOR_EACH_THREAD (thread)
        if (overlaps(page, thread, sizeof *thread) ||
            overlaps(page, gs_thread_signal_stack(thread), GS_SIGNAL_STACK_SIZE))
            return true;
    return false;
}

/* The sum does not change when a page of zeros becomes resident. */
static void hash_words(struct range *range, uintptr_t start, uintptr_t end) {
    size_t size;
    uintptr_t gil = (uintptr_t)gs_gil_extent(&size);
    for (const uint64_t *word = (const void *)start; (uintptr_t)word < end; word++) {
        if (!*word || (uintptr_t)word < range->end_of_code || (uintptr_t)word - gil < size)
            continue;
        range->hash += gs_mix(*word, (uintptr_t)word);
        range->end_of_code = (uintptr_t)word + gs_python_code_at(word);
    }
}

static void hash_range(void *data) {
    struct range *range = data;
    for (uintptr_t start = range->start & ~(PAGE - 1); start < range->end; start += PAGES_AT_A_TIME * PAGE) {
        size_t count =
            (range->end - start) / PAGE < PAGES_AT_A_TIME ? (range->end - start) / PAGE : PAGES_AT_A_TIME;
        if (gs_syscall(SYS_mincore, start, count * PAGE, is_resident) != 0)
            memset(is_resident, 1, count);
        for (uintptr_t i = 0, page = start; i < count; i++, page += PAGE)
            if (is_resident[i] & 1 && !is_ours(page))
                hash_words(range, page > range->start ? page : range->start, page + PAGE);
    }
}

static void hash_stack(void *data) {
    struct range *range = data;
    hash_words(range, range->start, range->end);
}

/* The end of the thread's stack, if that is in the range; else 0. */
static uintptr_t top_of_stack(const struct gs_thread *thread, const struct gs_context *own,
                              struct range range) {
    uintptr_t pointer = (thread == gs_self ? own : &thread->context)->registers[GS_REGISTER_SP];
    struct gs_context interrupted;
    if (thread != gs_self && thread->nudged) {
        gs_context_from_signal(&interrupted, thread->nudged);
        pointer = interrupted.registers[GS_REGISTER_SP];
    }
    if (pointer < range.start || pointer >= range.end)
        return 0;
    uintptr_t handle = (uintptr_t)thread->handle;
    return handle > pointer && handle < range.end ? handle : range.end;
}

/* Where the program's memory goes on above a stack that ends at `top`. glibc's record of the thread comes
 * first. The thread's variables lie below that record on x86-64, and above it on aarch64. */
static uintptr_t above_stack(const struct gs_thread *thread, uintptr_t top, struct range range) {
    uintptr_t variables = (uintptr_t)thread->thread_pointer;
    if (variables > top && variables < range.end)
        return variables;
    return top + THREAD_RECORD <= range.end ? (top + THREAD_RECORD) & ~(PAGE - 1) : range.end;
}

/* The interpreter keeps the state of its loops in objects and frames. Its own stack has the times of a sleep.
 */
static bool runs_other_native_code(void) {
    struct gs_native_frame frames[MOST_FRAMES];
    size_t count = gs_unwind(frames, MOST_FRAMES), last = count;
    while (last && !gs_python_contains((void *)frames[last - 1].pc))
        last--;
    for (size_t i = 0; i < last; i++)
        if (!gs_is_our_code(frames[i].pc) && !gs_python_contains((void *)frames[i].pc))
            return true;
    return !last || count == MOST_FRAMES;
}

static bool add_mapping(uint64_t *hash, struct range range, const struct gs_context *own, bool is_native) {
    FOR_EACH_THREAD (thread) {
        uintptr_t top = top_of_stack(thread, own, range);
        struct range stack = {own->registers[GS_REGISTER_SP], top, 0, 0};
        if (top && thread == gs_self && is_native && !gs_try(hash_stack, &stack))
            return false;
        *hash += stack.hash;
        if (top)
            range.start = above_stack(thread, top, range);
    }
    bool is_readable = gs_try(hash_range, &range);
    *hash += range.hash;
    return is_readable;
}

uint64_t gs_hash_state(const struct gs_thread *self, bool *is_native) {
    struct gs_context own = {0};
    if (!maps) {
        maps = gs_reserve(0, MAPS_LIMIT + PAGES_AT_A_TIME, PROT_READ | PROT_WRITE);
        is_resident = (unsigned char *)maps + MAPS_LIMIT;
    }
    if (self->nudged)
        gs_context_from_signal(&own, self->nudged);
    else
        gs_context_of_caller(&own);
    *is_native = self->nudged || runs_other_native_code();
    uint64_t hash = self->site;
    for (size_t i = 0; *is_native && i < GS_REGISTERS; i++)
        hash = gs_mix(hash, own.registers[i]);
    if (!own.registers[GS_REGISTER_SP] ||
        gs_read_file("/proc/thread-self/maps", maps, MAPS_LIMIT) + 1 >= MAPS_LIMIT)
        return 0;
    for (char *line = maps, *end; (end = strchr(line, '\n')); line = end + 1) {
        struct range range = {strtoul(line, &line, 16), 0, 0, 0};
        range.end = strtoul(line + 1, &line, 16);
        *end = 0;
        /* glibc only reads its cache of character sets, and the observer's code is ours. */
        bool is_shared = line[4] == 's' && !strstr(line, "/gconv");
        bool is_open = is_shared && (gs.spawned || !strstr(line, "/dev/zero"));
        if (range.start == (uintptr_t)gs.channel || range.start == (uintptr_t)gs_spins_shared_memory() ||
            (is_shared && line[3] == 'x'))
            continue;
        if (is_open || (line[1] == 'r' && line[2] == 'w' && !add_mapping(&hash, range, &own, *is_native)))
            return 0;
    }
    return hash | 1;
}

/* Translated code that calls malloc gets a stand-in, which logs the block and nothing of malloc's own work.
 * A free is a write to the whole block, and what was at an address before an allocation was another object.
 *
 * A stand-in cannot call the real function by its address, since that would lead to the stand-in again. It
 * calls a function of ours, whose translation is that of the real one, and which natively just calls it. */
#include "runtime/intercept/intercept.h"
#include "runtime/observe/parts.h"

#include <malloc.h>
#include <sys/mman.h>

/* A caller must really call these, and must not count on what their own code does with registers. */
#if __has_attribute(noipa)
#define ROUTE __attribute__((noipa)) static
#else
#define ROUTE __attribute__((noinline, optnone)) static
#endif

ROUTE void *to_malloc(size_t size) {
    return GS_REAL(malloc)(size);
}

ROUTE void *to_calloc(size_t count, size_t size) {
    return GS_REAL(calloc)(count, size);
}

ROUTE void *to_realloc(void *block, size_t size) {
    return GS_REAL(realloc)(block, size);
}

ROUTE void *to_aligned_alloc(size_t alignment, size_t size) {
    return GS_REAL(aligned_alloc)(alignment, size);
}

ROUTE int to_posix_memalign(void **block, size_t alignment, size_t size) {
    return GS_REAL(posix_memalign)(block, alignment, size);
}

ROUTE void *to_mmap(void *hint, size_t size, int protection, int flags, int fd, off_t offset) {
    return GS_REAL(mmap)(hint, size, protection, flags, fd, offset);
}

ROUTE void to_free(void *block) {
    GS_REAL(free)(block);
}

/* Returns whether the thread was logging. It is not if malloc or the runtime is the caller. */
static bool mute(void) {
    bool was_logging = gs_log_cursor != NULL;
    gs_log_cursor = NULL;
    return was_logging;
}

static void log_block(enum gs_access_mark mark, const void *block, size_t size, const void *caller) {
    if (!block)
        return;
    gs_profile_mark(GS_ACCESS_CALLER, (uintptr_t)caller, 0);
    gs_profile_mark(mark, (uintptr_t)block, size < UINT32_MAX ? size : UINT32_MAX);
}

static void *finish(bool was_logging, void *block, size_t size, const void *caller) {
    if (was_logging) {
        log_block(GS_ACCESS_ALLOCATE, block, size, caller);
        gs_log_cursor = &gs.channel->accesses.next;
    }
    return block;
}

static void *on_malloc(size_t size) {
    bool was_logging = mute();
    return finish(was_logging, to_malloc(size), size, GS_CALLER);
}

static void *on_calloc(size_t count, size_t size) {
    bool was_logging = mute();
    return finish(was_logging, to_calloc(count, size), count * size, GS_CALLER);
}

static void *on_aligned_alloc(size_t alignment, size_t size) {
    bool was_logging = mute();
    return finish(was_logging, to_aligned_alloc(alignment, size), size, GS_CALLER);
}

static int on_posix_memalign(void **block, size_t alignment, size_t size) {
    bool was_logging = mute();
    int error = to_posix_memalign(block, alignment, size);
    finish(was_logging, error ? NULL : *block, size, GS_CALLER);
    return error;
}

static void *on_mmap(void *hint, size_t size, int protection, int flags, int fd, off_t offset) {
    bool was_logging = mute();
    void *block = to_mmap(hint, size, protection, flags, fd, offset);
    finish(was_logging, block == MAP_FAILED ? NULL : block, size, GS_CALLER);
    return block;
}

static void *on_realloc(void *block, size_t size) {
    bool was_logging = mute();
    if (was_logging)
        log_block(GS_ACCESS_FREE, block, GS_REAL(malloc_usable_size)(block), GS_CALLER);
    return finish(was_logging, to_realloc(block, size), size, GS_CALLER);
}

static void on_free(void *block) {
    bool was_logging = mute();
    if (was_logging)
        log_block(GS_ACCESS_FREE, block, GS_REAL(malloc_usable_size)(block), GS_CALLER);
    to_free(block);
    finish(was_logging, NULL, 0, NULL);
}

/* In a program that is not position-independent, &malloc would be an entry of its table of jumps. */
#define WATCH(function)                                                 \
    gs_cache_replace((void *)GS_REAL(function), (void *)on_##function); \
    gs_cache_replace((void *)to_##function, (void *)GS_REAL(function))

void gs_watch_allocations(void) {
    WATCH(malloc);
    WATCH(calloc);
    WATCH(realloc);
    WATCH(aligned_alloc);
    WATCH(posix_memalign);
    WATCH(mmap);
    WATCH(free);
}

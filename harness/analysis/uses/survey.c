/* The conflicts among the uses of a survey. */
#include "analysis/story/names.h"
#include "analysis/uses/uses.h"

#include <stdlib.h>
#include <string.h>

#define MOST_CONFLICTS 2048
#define MOST_NEIGHBOURS 512 /* later uses of the same thing that a use is compared with */
#define CALLERS_WEIGHED 2   /* Event.set() is plumbing, but not for the code that calls it. */

struct weighed_use {
    use_ref use;
    unsigned weight;
};

/* A use weighs 8 in the program's own code, 2 in the standard library, and 0 in threading and its like. It
 * gets half of its caller's weight if that is more. */
static unsigned weigh(const struct gs_channel *channel, use_ref use) {
    struct stack stack = {.python = parse_python_frames(channel, use->python)};
    unsigned weight = 0;
    for (size_t i = 0; i < stack.python.count && i < CALLERS_WEIGHED; i++) {
        const struct frame *frame = &stack.python.items[i];
        unsigned own = (is_plumbing(frame) ? 0 : frame->own ? 8 : 2) >> i;
        weight = own > weight ? own : weight;
    }
    stack_free(&stack);
    return weight;
}

static int by_thing(const void *left, const void *right) {
    use_ref a = ((const struct weighed_use *)left)->use, b = ((const struct weighed_use *)right)->use;
    if (a->object != b->object)
        return a->object < b->object ? -1 : 1;
    return (a > b) - (a < b);
}

/* Whether the earlier use came before its thread, or one of that thread's children, started the other's. */
static bool is_ordered_by_start(const struct gs_thread_record *const *threads, size_t count, use_ref earlier,
                                use_ref later) {
    const struct gs_thread_record *first = NULL, *second = NULL;
    for (size_t i = 0; i < count; i++) {
        first = threads[i]->id == earlier->thread && !first ? threads[i] : first;
        second = threads[i]->id == later->thread && !second ? threads[i] : second;
    }
    if (!first || !second || (const void *)second < (const void *)earlier)
        return false;
    size_t length = strnlen(first->path, sizeof first->path - 1);
    return strncmp(first->path, second->path, length) == 0 && second->path[length] == '.';
}

static void add_conflict(struct python_conflicts *conflicts, struct weighed_use a, struct weighed_use b) {
    /* If both uses hold one lock, a thread is stalled before it takes that lock. Stalled inside, it would
     * only keep the other out. */
    bool share_lock = a.use->locks & b.use->locks;
    uint32_t one = share_lock ? a.use->spot_before_lock : a.use->spot,
             other = share_lock ? b.use->spot_before_lock : b.use->spot;
    struct python_conflict found = {{one < other ? one : other, one < other ? other : one},
                                    a.weight * b.weight * (share_lock ? 1 : 2)};
    if (!one || !other)
        return;
    struct python_conflict *known = conflicts->items, *end = known + conflicts->count;
    while (known < end && memcmp(known->spots, found.spots, sizeof found.spots) != 0)
        known++;
    if (known < end)
        known->weight = found.weight > known->weight ? found.weight : known->weight;
    else if (conflicts->count < MOST_CONFLICTS)
        *APPEND(conflicts->items, conflicts->count) = found;
}

static int by_spots(const void *left, const void *right) {
    return memcmp(left, right, sizeof((struct python_conflict *)0)->spots);
}

void add_python_conflicts(struct python_conflicts *conflicts, const struct gs_channel *channel) {
    struct weighed_use *uses = NULL;
    const struct gs_thread_record **threads = NULL, *thread;
    size_t count = 0, thread_count = 0, known = conflicts->count;
    use_ref use;
    FOR_EACH_RECORD (thread, channel, GS_REC_THREAD)
        *APPEND(threads, thread_count) = thread;
    FOR_EACH_RECORD (use, channel, GS_REC_USE) {
        unsigned weight = use->kind <= GS_USE_CALL ? weigh(channel, use) : 0;
        if (weight)
            *APPEND(uses, count) = (struct weighed_use){use, weight};
    }
    if (count)
        qsort(uses, count, sizeof *uses, by_thing);
    for (size_t i = 0; i < count; i++)
        for (size_t j = i + 1;
             j < count && j <= i + MOST_NEIGHBOURS && uses[j].use->object == uses[i].use->object; j++)
            if (uses[i].use->thread != uses[j].use->thread && is_conflict(uses[i].use, uses[j].use) &&
                !is_ordered_by_start(threads, thread_count, uses[i].use, uses[j].use))
                add_conflict(conflicts, uses[i], uses[j]);
    /* The new conflicts were found in the order of their addresses. That differs between machines, so they
     * are sorted. */
    if (conflicts->count > known)
        qsort(conflicts->items + known, conflicts->count - known, sizeof *conflicts->items, by_spots);
    free(uses);
    free(threads);
}

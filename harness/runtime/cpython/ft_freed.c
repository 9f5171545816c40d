/* Finds the use of a freed object on a free-threaded build. heap.c cannot serve there: the collector finds
 * objects by walking mimalloc's heaps, so they must stay in them. We keep a freed block from mimalloc for a
 * while instead, and fill it with a pointer that faults and says which object it was.
 *
 * CPython itself looks at freed objects. A reader of a list or dict takes no lock, tries to add a reference
 * to the item that it saw, and starts again if the counts say that the item is dead. So the counts go on
 * saying that, and the filling begins at the type, as it does in CPython's own debug builds. */
#include "runtime/cpython/ft_objects.h"

#include <string.h>

#define HELD_BACK 2048                   /* as many as heap.c holds */
#define POISON_ADDRESS 0x218000000000ull /* beyond heap.c's, where Linux and mimalloc put nothing */
#define POISON_SPAN 0x10000ull           /* for each block: any field of what it "points to" lies within */
#define POISON_SERIALS 32768
#define PREHEADER 16 /* where an instance keeps its dict and its weak references, before the object */
#define TRACKED 1    /* in gc_bits */
/* A shared count of 0 that no thread owns any more. The next release of a reference destroys the object. */
#define MERGED 3

/* The note of an allocated block has its size in words and one of these states. Any other note is 0. */
#define NOTE_WORDS 0x3f
enum { ALIVE = 0, DYING = 0x40, DYING_AFTER_PREHEADER = 0x80, HELD = 0xc0, NOTE_STATE = 0xc0 };

static const struct gs_ft_header dead_header = {.shared_count = MERGED};

/* When a string dies can depend on addresses; see gs_ft_take_dying_string(). So strings have a queue and
 * serial numbers of their own. Otherwise they would change when other blocks are used again, and with that
 * the order in which the collector finds objects. */
enum { OTHERS, STRINGS, QUEUES };

/* The thread that has the turn guards these. */
static struct queue {
    struct held {
        struct gs_ft_death death;
        uintptr_t *block, *end, poison;
    } held[HELD_BACK];
    uint32_t length, added, deaths; /* It fills up once, and then each new block replaces the oldest. */
} queues[QUEUES];
static gs_ref watched_stack;

#define FOR_EACH_HELD(entry)                                             \
    for (struct queue *queue = queues; queue < queues + QUEUES; queue++) \
        for (struct held * (entry) = queue->held; (entry) < queue->held + queue->length; (entry)++)

static struct queue *queue_for(const struct gs_ft_header *object) {
    return &queues[gs_ft_is_string(object) ? STRINGS : OTHERS];
}

/* Makes one series out of the numbers of all queues. */
static uint32_t interleave(const struct queue *queue, uint32_t number) {
    return number * QUEUES + (queue - queues);
}

struct gs_thread *gs_ft_witness(void) {
    struct gs_thread *self = gs.running ? gs_known() : NULL;
    return self && self->state == GS_RUNNING ? self : NULL;
}

struct gs_ft_death gs_ft_record_death(struct gs_thread *self, struct gs_ft_header *object) {
    struct queue *queue = queue_for(object);
    uint32_t serial = interleave(queue, ++queue->deaths);
    if (serial == gs.plan.watched_free)
        watched_stack = gs_log_stack(self);
    return (struct gs_ft_death){object, object->type, serial, self->id};
}

/* A free list is emptied long after its objects were released, and by code that has no part in the bug. */
static void describe(struct gs_failure_record *failure, const struct gs_ft_death *death) {
    death = gs_ft_destruction_before(death);
    failure->subject = gs_log_text(gs_type_name_among((uintptr_t[]){(uintptr_t)death->type, 0, 0}));
    failure->other_thread = death->thread;
    failure->free_serial = death->serial;
    failure->other_stack = death->serial == gs.plan.watched_free ? watched_stack : 0;
}

void gs_ft_fail(enum gs_failure_kind kind, const struct gs_ft_death *death, const char *how) {
    struct gs_failure_record *failure = gs_python_hooks.failure_begin(kind);
    describe(failure, death);
    failure->message = gs_log_text(how);
    failure->address = (uintptr_t)death->object;
    gs_python_hooks.fail(NULL);
}

void gs_ft_allocated(const void *block, size_t size) {
    size_t words = size / sizeof(uintptr_t);
    bool fits = block && size >= sizeof(struct gs_ft_header) && words <= NOTE_WORDS;
    uint8_t *note = fits ? gs_block_note(block, true) : NULL;
    if (note)
        *note = words;
}

void gs_ft_expect_free(const struct gs_ft_header *object) {
    for (size_t offset = 0; offset <= PREHEADER; offset += PREHEADER) {
        uint8_t *note = gs_block_note((const char *)object - offset, false);
        if (!note || !*note)
            continue;
        if ((*note & NOTE_STATE) == ALIVE &&
            (*note & NOTE_WORDS) * sizeof(uintptr_t) >= offset + sizeof *object)
            *note |= offset ? DYING_AFTER_PREHEADER : DYING;
        return;
    }
}

static uintptr_t poison_for(uint32_t number) {
    return POISON_ADDRESS + number % POISON_SERIALS * POISON_SPAN + POISON_SPAN / 2;
}

static void verify(const struct held *entry) {
    uintptr_t differences =
        memcmp(entry->death.object, &dead_header, offsetof(struct gs_ft_header, type)) != 0;
    for (const uintptr_t *word = (uintptr_t *)&entry->death.object->type; word < entry->end; word++)
        differences |= *word ^ entry->poison;
    if (differences)
        gs_ft_fail(GS_FAIL_USE_AFTER_FREE, &entry->death, "written to");
}

void gs_ft_verify(void) {
    FOR_EACH_HELD (entry)
        if (gs_ft_witness())
            verify(entry);
}

long gs_ft_held_blocks(void) {
    return queues[OTHERS].length + queues[STRINGS].length;
}

/* Clears the note of a block that the program gives up, and returns what it was. */
static uint8_t take_note(const void *block) {
    uint8_t *note = gs_block_note(block, false), was = note ? *note : 0;
    if ((was & NOTE_STATE) == HELD && gs_self)
        FOR_EACH_HELD (entry)
            if (entry->block == block)
                gs_ft_fail(GS_FAIL_DOUBLE_DEALLOC, &entry->death, "freed");
    if (was)
        *note = 0;
    return was;
}

void gs_ft_resizing(const void *block) {
    take_note(block);
}

/* An object that came back to life may later be freed without another destruction, with any counts. */
static bool is_plainly_dead(const struct gs_ft_header *object) {
    return !object->local_count && (!object->shared_count || object->shared_count == MERGED) &&
           !object->mutex && !(object->gc_bits & TRACKED);
}

static void *release(const struct held *entry) {
    verify(entry);
    *gs_block_note(entry->block, false) = 0;
    return entry->block;
}

void *gs_ft_hold_back(void *block) {
    uint8_t note = take_note(block), state = note & NOTE_STATE;
    struct gs_ft_header *object = (void *)((char *)block + (state == DYING_AFTER_PREHEADER ? PREHEADER : 0));
    struct gs_thread *self = state == DYING || state == DYING_AFTER_PREHEADER ? gs_ft_witness() : NULL;
    if (!self || !is_plainly_dead(object))
        return block;
    struct queue *queue = queue_for(object);
    struct held *entry = &queue->held[queue->added % HELD_BACK];
    void *released = entry->block ? release(entry) : NULL;
    queue->length += !released;
    *entry = (struct held){gs_ft_record_death(self, object), block, (uintptr_t *)block + (note & NOTE_WORDS),
                           poison_for(interleave(queue, queue->added++))};
    *object = dead_header;
    for (uintptr_t *word = (uintptr_t *)&object->type; word < entry->end; word++)
        *word = entry->poison;
    *gs_block_note(block, false) = note | HELD;
    return released;
}

void gs_ft_explain_fault(struct gs_failure_record *failure) {
    uintptr_t slot = (failure->address - POISON_ADDRESS) / POISON_SPAN;
    if (!gs_ft_held_blocks() || slot >= POISON_SERIALS)
        return;
    failure->kind = GS_FAIL_USE_AFTER_FREE;
    failure->message = gs_log_text("used");
    FOR_EACH_HELD (entry)
        if (entry->poison == poison_for(slot))
            describe(failure, &entry->death);
}

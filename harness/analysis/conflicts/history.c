/* The forward pass over a log. It finds each access's situation and the place to stop its thread, which words
 * are shared, and the locks that are inlined in the program's code. */
#include "analysis/conflicts/history.h"

#include "common/util.h"

#include <stdlib.h>

#define LONGEST_ACCESS 512
#define LONGEST_BLOCK 4096
#define FEWEST_WORD_SLOTS (1u << 15)
#define MOST_WORD_SLOTS (1u << 20)
#define NEIGHBOURS 8        /* words that stay together in the table, for the processor's cache */
#define VISIT_COUNTERS 8192 /* If two sites share a counter, a try only skips too many visits. */
#define MOST_STRETCHES (1u << 19)
#define LOCKED_BIT 1
/* The offsets of ob_ref_local and ob_ref_shared in an object of a free-threaded build. */
#define LOCAL_COUNT 12
#define SHARED_COUNT 16

/* How often an instruction has run since that anchor. */
struct hits {
    uint32_t anchor_number, count;
};

struct pass {
    struct history history;
    struct stretch current;
    bool has_changed;                 /* `current` is not in the history yet */
    uint32_t last_accessor, last_hit; /* outside libc; 0 while libc works for the runtime */
    uint32_t anchors;                 /* numbers the anchors of all threads */
    struct thread_state {
        struct anchor anchor;
        uint32_t anchor_number, visit;
        uint64_t stack; /* the start of the block that it has logged as its stack, or 0 */
        bool is_exclusive;
        struct hits *own_hits; /* NULL until it is stopped */
    } threads[MOST_THREADS];
    uint32_t visits[VISIT_COUNTERS];
    struct hits *hits; /* for each accessor */
};

static struct word *slot_for(const struct history *history, uint64_t index) {
    uint64_t start = (index / NEIGHBOURS * GS_GOLDEN_STEP >> 32) * NEIGHBOURS + index % NEIGHBOURS;
    for (uint64_t i = start;; i += NEIGHBOURS + 1) {
        struct word *word = &history->words[i & (history->word_slots - 1)];
        if (!word->key || word->key == index + 1)
            return word;
    }
}

struct word *find_word(const struct history *history, uint64_t index) {
    struct word *word = slot_for(history, index);
    return word->key ? word : NULL;
}

bool is_reference_count(const struct history *history, const struct touch *touch) {
    const struct gs_accessor *accessor = &history->log->accessors[touch->accessor];
    bool is_local =
        accessor->displacement == LOCAL_COUNT && touch->size == 4 && touch->address % WORD_SIZE == 4;
    const struct word *word = accessor->displacement == SHARED_COUNT && touch->size == WORD_SIZE
                                  ? find_word(history, touch->address / WORD_SIZE)
                                  : NULL;
    return touch->accessor && (is_local || (word && word->is_counted));
}

bool is_on_lock(const struct touch *touch, const struct word *word) {
    return touch->size <= WORD_SIZE && word->lock_bytes >> touch->address % WORD_SIZE & 1;
}

/* Returns the first word, if the table has it. */
static struct word *note_words(struct history *history, const struct touch *touch, uint16_t thread) {
    struct word *first = NULL;
    FOR_EACH_WORD (index, touch) {
        struct word *word = slot_for(history, index);
        if (!word->key && (touch->kind == ACCESS_FREE || history->word_count > history->word_slots / 4 * 3))
            continue;
        if (!word->key) {
            *word = (struct word){.key = index + 1, .thread = thread};
            history->word_count++;
        }
        word->is_shared |= word->thread != thread;
        word->is_written |= touch->kind != ACCESS_READ;
        word->thread = thread;
        first = index == touch->address / WORD_SIZE ? word : first;
    }
    return first;
}

/* PyMutex, Rust's and most spin locks are alike: an atomic exchange sets the lowest bit of a byte, or puts 1
 * in a wider word that was 0, and some later write clears it. */
static void infer_lock(struct pass *pass, const struct access *access, struct word *word) {
    uint8_t flags = access->accessor->flags, byte = 1u << access->address % WORD_SIZE;
    bool is_set = (flags & GS_ATOMIC) && (access->after & LOCKED_BIT);
    bool was_free =
        access->size == 1 ? !(access->before & LOCKED_BIT) : !access->before && access->after == LOCKED_BIT;
    if ((flags & GS_EXCHANGES) && was_free && is_set) {
        word->lock_bytes |= byte;
        order_take_lock(pass->history.order, access->address);
        pass->has_changed = true;
    } else if ((word->lock_bytes & byte) && access->kind == ACCESS_WRITE && !is_set) {
        order_release_lock(pass->history.order, access->address);
        pass->has_changed = true;
    }
}

static struct thread_state *running(struct pass *pass) {
    return &pass->threads[pass->history.order->running->thread];
}

static void resume(struct pass *pass, const struct access_reader *reader) {
    struct thread_state *thread = running(pass);
    if (thread->anchor.count != reader->anchor.count || thread->anchor.event != reader->anchor.event) {
        thread->anchor_number = ++pass->anchors;
        thread->visit = pass->visits[reader->anchor.site % VISIT_COUNTERS]++;
    }
    thread->anchor = reader->anchor;
    pass->current =
        (struct stretch){.anchor = reader->anchor, .thread = reader->thread, .visit = thread->visit};
    pass->last_accessor = 0;
}

/* Threads can share one table of hits, since the turn passes at points, where counting starts anew. But a
 * stopped thread goes on counting after the others have run the same instructions. */
static void keep_hits_apart(struct pass *pass, size_t size) {
    if (!running(pass)->own_hits)
        running(pass)->own_hits = duplicate(pass->hits, size);
}

static void count_hit(struct pass *pass, uint32_t accessor) {
    struct hits *hits = (running(pass)->own_hits ? running(pass)->own_hits : pass->hits) + accessor;
    hits->count = hits->anchor_number == running(pass)->anchor_number ? hits->count + 1 : 1;
    hits->anchor_number = running(pass)->anchor_number;
    pass->last_accessor = accessor;
    pass->last_hit = hits->count < UINT16_MAX ? hits->count : UINT16_MAX;
}

static void add_touch(struct pass *pass, const struct access *access) {
    struct history *history = &pass->history;
    uint32_t accessor = access->accessor ? access->accessor - history->log->accessors : 0;
    bool in_libc = accessor && (access->accessor->flags & GS_IN_LIBC);
    if (accessor && !in_libc)
        count_hit(pass, accessor);
    if ((in_libc && !pass->last_accessor) || (accessor && running(pass)->is_exclusive))
        return;
    if (pass->has_changed) {
        pass->current.situation = *history->order->running;
        *APPEND(history->stretches, history->stretch_count) = pass->current;
        pass->has_changed = false;
    }
    if (access->kind == ACCESS_ALLOCATE && pass->current.anchor.event == GS_EV_START &&
        access->size == GS_NEW_STACK_SIZE)
        running(pass)->stack = access->address;
    uint64_t longest = accessor ? LONGEST_ACCESS : LONGEST_BLOCK;
    struct touch *touch = &history->touches[history->touch_count++];
    *touch = (struct touch){.address = access->address,
                            .stretch = history->stretch_count - 1,
                            .accessor = accessor,
                            .stop_accessor = pass->last_accessor,
                            .block_size = accessor ? 0 : access->size,
                            .stop_hit = pass->last_hit,
                            .size = access->size < longest ? access->size : longest,
                            .kind = access->kind,
                            .is_on_own_stack = running(pass)->stack &&
                                               access->address - running(pass)->stack < GS_NEW_STACK_SIZE};
    struct word *word =
        access->kind == ACCESS_ALLOCATE ? NULL : note_words(history, touch, history->order->running->thread);
    if (word && accessor && (access->accessor->flags & GS_ATOMIC))
        word->is_counted |= access->accessor->displacement == SHARED_COUNT && access->size == WORD_SIZE;
    if (word && accessor && ((access->accessor->flags & GS_EXCHANGES) || word->lock_bytes))
        infer_lock(pass, access, word);
}

struct history history_of(const struct gs_channel *channel) {
    struct access_reader reader = read_accesses(channel);
    AUTO_FREE struct pass *pass = allocate(sizeof *pass);
    struct history *history = &pass->history;
    struct access access;
    *history = (struct history){.log = reader.log, .order = order_new(), .word_slots = FEWEST_WORD_SLOTS};
    while (history->word_slots < reader.count / 2 && history->word_slots < MOST_WORD_SLOTS)
        history->word_slots *= 2;
    history->words = allocate(history->word_slots * sizeof *history->words);
    history->touches = allocate((reader.count + 1) * sizeof *history->touches);
    size_t size_of_hits = (reader.accessor_count + 1) * sizeof *pass->hits;
    pass->hits = allocate(size_of_hits);
    pass->has_changed = true;
    while (next_access(&reader, &access) && history->stretch_count < MOST_STRETCHES) {
        if (access.kind <= ACCESS_ALLOCATE) {
            add_touch(pass, &access);
            continue;
        }
        pass->has_changed |= order_follow(history->order, &access, &reader.anchor);
        if (access.kind == ACCESS_RESUME)
            resume(pass, &reader);
        else if (access.kind == ACCESS_STOP)
            keep_hits_apart(pass, size_of_hits);
        else if (access.kind == ACCESS_OUR_CALL)
            pass->last_accessor = 0;
        else if (access.kind == ACCESS_EXCLUSIVE)
            running(pass)->is_exclusive = access.detail;
    }
    for (size_t i = 0; i < MOST_THREADS; i++)
        free(pass->threads[i].own_hits);
    free(pass->hits);
    return *history;
}

void history_free(struct history *history) {
    order_free(history->order);
    free(history->touches);
    free(history->stretches);
    free(history->words);
}

/* A log of accesses, prepared so that it can be searched backwards for conflicts. Each read, write,
 * allocation or free becomes a touch. */
#ifndef GS_ANALYSIS_HISTORY_H
#define GS_ANALYSIS_HISTORY_H

#include "analysis/conflicts/order.h"

#define WORD_SIZE 8

/* What is known of one aligned word of memory. */
struct word {
    uint64_t key;       /* its address divided by its size, plus 1; 0 in a free slot */
    uint32_t laters;    /* It is 0 at first, and free for the code that searches the history. */
    uint16_t thread;    /* that touched it last */
    uint8_t lock_bytes; /* a bit for each byte that is a lock */
    bool is_shared : 1, is_written : 1;
    bool is_counted : 1; /* It is changed as the shared reference count of an object is. */
};

/* A stretch of one thread's accesses in which neither its anchor nor its situation changes. */
struct stretch {
    struct situation situation;
    struct anchor anchor;
    uint32_t thread; /* its id */
    uint32_t visit;  /* how often any thread has passed the anchor's site before */
};

struct touch {
    uint64_t address;
    uint32_t stretch;
    uint32_t accessor; /* 0 for an allocation or a free */
    /* The instruction at which the thread can be stopped for this: its own, or else the last one before it
     * went into libc. 0 if there is none. */
    uint32_t stop_accessor;
    uint32_t block_size; /* of an allocation or a free, in full */
    uint16_t stop_hit;
    uint16_t size; /* Only the start of a long access counts. */
    uint8_t kind;  /* enum access_kind, up to ACCESS_ALLOCATE */
    bool is_on_own_stack;
};

struct history {
    const struct gs_access_log *log;
    struct order *order;
    struct touch *touches;
    size_t touch_count;
    struct stretch *stretches;
    size_t stretch_count;
    struct word *words;
    size_t word_slots, word_count;
};

struct history history_of(const struct gs_channel *channel);
void history_free(struct history *history);
/* NULL if no instruction touched that word. */
struct word *find_word(const struct history *history, uint64_t index);
/* Whether it looks like the reference count of an object on a free-threaded build. */
bool is_reference_count(const struct history *history, const struct touch *touch);
bool is_on_lock(const struct touch *touch, const struct word *word);

#define FOR_EACH_WORD(index, touch)                     \
    for (uint64_t index = (touch)->address / WORD_SIZE; \
         (touch)->size && (index) <= ((touch)->address + (touch)->size - 1) / WORD_SIZE; (index)++)

#endif

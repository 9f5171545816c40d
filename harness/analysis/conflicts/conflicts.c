/* The backward pass. Each shared word remembers the nearest few accesses that come after the one in hand. */
#include "analysis/conflicts/conflicts.h"

#include "analysis/conflicts/history.h"
#include "common/util.h"

#include <stdlib.h>

#define LATERS 6
#define NO_TOUCH UINT32_MAX
/* After so many lists have been swept, an allocation renews only the start of a large block. */
#define MOST_SWEPT (1u << 24)

struct laters {
    uint64_t address; /* of the word */
    struct later {
        uint32_t touch;
        uint16_t thread;
        uint8_t bytes; /* a bit for each; 0 in a free slot */
        bool writes : 1, is_locked : 1;
    } items[LATERS];
};

struct finder {
    struct history history;
    bool is_free_threaded;
    struct laters *lists; /* The first is not used. */
    size_t list_count, swept;
};

static uint8_t bytes_in_word(const struct touch *touch, uint64_t index) {
    uint64_t start = index * WORD_SIZE, from = touch->address > start ? touch->address - start : 0;
    uint64_t to = touch->address + touch->size - start;
    return (to >= WORD_SIZE ? UINT8_MAX : (1u << to) - 1) & UINT8_MAX << from;
}

static const struct stretch *stretch_of(const struct finder *finder, const struct touch *touch) {
    return &finder->history.stretches[touch->stretch];
}

static bool is_atomic(const struct finder *finder, const struct touch *touch) {
    return touch->accessor && (finder->history.log->accessors[touch->accessor].flags & GS_ATOMIC);
}

/* A large block has far more words than are shared, so it is quicker to go through those. */
static void forget_rest_of_block(struct finder *finder, const struct touch *touch) {
    if (touch->block_size <= touch->size || finder->swept > MOST_SWEPT)
        return;
    finder->swept += finder->list_count;
    for (struct laters *each = finder->lists; each < finder->lists + finder->list_count; each++)
        if (each->address - (touch->address + touch->size) < touch->block_size - touch->size)
            *each = (struct laters){.address = each->address};
}

/* Adds the access to the word's list. It replaces a later one of the same thread and kind, or else, if the
 * list is full, the one that is farthest away. */
static void remember(struct laters *laters, struct later access) {
    struct later *slot = laters->items;
    for (struct later *each = laters->items; each < laters->items + LATERS; each++) {
        if (!each->bytes || (each->thread == access.thread && each->bytes == access.bytes &&
                             each->writes == access.writes && each->is_locked == access.is_locked)) {
            slot = each;
            break;
        }
        slot = each->touch > slot->touch ? each : slot;
    }
    *slot = access;
}

/* A write is the better partner, since a thread that is stopped before it reads must wait for one. */
static bool is_better(const struct finder *finder, const struct later *later, uint32_t best) {
    if (best == NO_TOUCH)
        return true;
    bool best_writes = finder->history.touches[best].kind != ACCESS_READ;
    return later->writes != best_writes ? later->writes : later->touch < best;
}

static uint32_t find_partner(struct finder *finder, uint32_t position) {
    const struct history *history = &finder->history;
    const struct touch *touch = &history->touches[position];
    const struct situation *situation = &stretch_of(finder, touch)->situation;
    uint32_t best = NO_TOUCH;
    FOR_EACH_WORD (index, touch) {
        struct word *word = find_word(history, index);
        if (!word || !word->is_shared || !word->is_written || is_on_lock(touch, word))
            continue;
        if (!word->laters) {
            word->laters = finder->list_count;
            APPEND(finder->lists, finder->list_count)->address = index * WORD_SIZE;
        }
        struct laters *laters = &finder->lists[word->laters];
        struct later access = {position, situation->thread, bytes_in_word(touch, index),
                               touch->kind != ACCESS_READ, situation->holds_gil || *situation->locks};
        /* Accesses after an allocation or a free are to another object, so they conflict with none before
         * it. */
        if (touch->kind == ACCESS_ALLOCATE || touch->kind == ACCESS_FREE)
            *laters = (struct laters){.address = laters->address};
        for (const struct later *later = laters->items; later < laters->items + LATERS && later->bytes;
             later++)
            if (later->thread != access.thread && (later->bytes & access.bytes) &&
                (later->writes || access.writes) && is_better(finder, later, best) &&
                can_race(history->order, situation,
                         &stretch_of(finder, &history->touches[later->touch])->situation))
                best = later->touch;
        if (touch->kind != ACCESS_ALLOCATE)
            remember(laters, access);
    }
    return best;
}

static struct conflict_side side_of(const struct finder *finder, const struct touch *touch) {
    const struct stretch *stretch = stretch_of(finder, touch);
    return (struct conflict_side){
        .accessor = touch->stop_accessor ? &finder->history.log->accessors[touch->stop_accessor] : NULL,
        .is_indirect = touch->stop_accessor != touch->accessor,
        .hit = touch->stop_hit,
        .thread = stretch->thread,
        .anchor = stretch->anchor,
        .visit = stretch->visit,
        .kind = touch->kind,
        .is_on_own_stack = touch->is_on_own_stack,
        .is_atomic = is_atomic(finder, touch)};
}

void for_each_conflict(const struct gs_channel *channel, void (*visit)(const struct conflict *, void *data),
                       void *data) {
    struct finder finder = {.history = history_of(channel), .is_free_threaded = channel->free_threaded};
    APPEND(finder.lists, finder.list_count);
    for (uint32_t position = finder.history.touch_count; position--;) {
        const struct touch *touch = &finder.history.touches[position];
        uint32_t partner = finder.is_free_threaded && is_reference_count(&finder.history, touch)
                               ? NO_TOUCH
                               : find_partner(&finder, position);
        forget_rest_of_block(&finder, touch);
        if (partner != NO_TOUCH && touch->stop_accessor)
            visit(&(struct conflict){side_of(&finder, touch),
                                     side_of(&finder, &finder.history.touches[partner])},
                  data);
    }
    free(finder.lists);
    history_free(&finder.history);
}

#include "analysis/conflicts/suspects.h"

#include "common/util.h"

#include <stdlib.h>

#define MOST_SUSPECTS 65536 /* on each side of a preemption */
#define NONE SIZE_MAX

struct evidence {
    struct history history;
    struct gs_access_log *tables; /* a copy of the log's accessors and libraries */
    bool is_free_threaded;
    struct block {
        uint64_t address, size;
        size_t touch;
    } * blocks; /* in the order of their allocation */
    size_t block_count;
};

/* A touch has only the start of a large block, so the sizes are taken from the log. */
static void add_blocks(struct evidence *evidence, struct access_reader reader) {
    struct access access;
    for (size_t i = 0; i < evidence->history.touch_count; i++) {
        if (evidence->history.touches[i].kind != ACCESS_ALLOCATE)
            continue;
        while (next_access(&reader, &access) && access.kind != ACCESS_ALLOCATE)
            continue;
        *APPEND(evidence->blocks, evidence->block_count) = (struct block){access.address, access.size, i};
    }
}

struct evidence *evidence_of(const struct gs_channel *channel) {
    struct access_reader reader = read_accesses(channel);
    struct evidence *evidence = allocate(sizeof *evidence);
    struct gs_access_log *tables = allocate(sizeof *tables);
    *evidence = (struct evidence){history_of(channel), tables, channel->free_threaded, NULL, 0};
    memcpy(tables->libraries, reader.log->libraries, sizeof tables->libraries);
    memcpy(tables->accessors, reader.log->accessors, reader.accessor_count * sizeof *tables->accessors);
    evidence->history.log = tables;
    add_blocks(evidence, reader);
    return evidence;
}

void evidence_free(struct evidence *evidence) {
    history_free(&evidence->history);
    free(evidence->tables);
    free(evidence->blocks);
    free(evidence);
}

static const struct stretch *stretch_at(const struct history *history, size_t index) {
    return &history->stretches[history->touches[index].stretch];
}

static uint8_t flags_of(const struct history *history, uint32_t accessor) {
    return accessor ? history->log->accessors[accessor].flags : 0;
}

static struct position position_of(const struct history *history, size_t index, enum gs_stop_moment when) {
    const struct touch *touch = &history->touches[index];
    const struct gs_accessor *accessor = &history->log->accessors[touch->stop_accessor];
    struct position position = {.thread = stretch_at(history, index)->thread,
                                .anchor = stretch_at(history, index)->anchor,
                                .address = accessor->instruction,
                                .hit = touch->stop_hit,
                                .when = when};
    if (!touch->stop_accessor || !name_instruction(history->log, accessor, &position.instruction))
        position.instruction = (struct gs_instruction){0};
    return position;
}

/* Just before the thread's next instruction that can have a stop. */
static struct position next_position(const struct history *history, size_t index) {
    for (size_t next = index + 1; next < history->touch_count; next++) {
        const struct touch *touch = &history->touches[next];
        if (stretch_at(history, next)->thread == stretch_at(history, index)->thread && touch->accessor &&
            touch->accessor == touch->stop_accessor)
            return position_of(history, next, GS_STOP_BEFORE);
    }
    return (struct position){0};
}

static struct suspect_access access_at(const struct history *history, size_t index) {
    const struct touch *touch = &history->touches[index];
    bool is_indirect = touch->accessor != touch->stop_accessor || !touch->accessor;
    bool branches = flags_of(history, touch->stop_accessor) & GS_BRANCHES;
    return (struct suspect_access){
        .kind = touch->kind,
        .is_indirect = is_indirect,
        .is_atomic = flags_of(history, touch->accessor) & GS_ATOMIC,
        .at = position_of(history, index, GS_STOP_BEFORE),
        .before = position_of(history, index, is_indirect && !branches ? GS_STOP_AFTER : GS_STOP_BEFORE),
        .after = is_indirect || branches ? next_position(history, index)
                                         : position_of(history, index, GS_STOP_AFTER)};
}

/* Marks the words that other threads use during the preemption. A word's `laters` becomes 1 plus the most
 * drastic kind of access to it. Without `marks`, it clears those marks again. */
static void mark_words(const struct history *history, const struct suspects *suspects, bool marks) {
    for (const struct touch *touch = history->touches + suspects->start;
         touch < history->touches + suspects->end; touch++)
        FOR_EACH_WORD (index, touch) {
            struct word *word = touch->kind == ACCESS_ALLOCATE ? NULL : find_word(history, index);
            if (word && (!marks || word->laters <= touch->kind))
                word->laters = marks ? touch->kind + 1 : 0;
        }
}

/* Whether the touch meets a marked word. Threads may share the reference count of a free-threaded build, so a
 * touch of one conflicts only with a free. */
static bool may_conflict(const struct evidence *evidence, const struct touch *touch) {
    uint32_t least = evidence->is_free_threaded && is_reference_count(&evidence->history, touch) ? ACCESS_FREE
                     : touch->kind == ACCESS_READ ? ACCESS_WRITE
                                                  : ACCESS_READ;
    if (touch->kind == ACCESS_ALLOCATE || !touch->stop_accessor)
        return false;
    FOR_EACH_WORD (index, touch) {
        const struct word *word = find_word(&evidence->history, index);
        if (word && !is_on_lock(touch, word) && word->laters > least)
            return true;
    }
    return false;
}

struct suspects suspects_of(struct evidence *evidence, uint32_t number, uint32_t thread) {
    const struct history *history = &evidence->history;
    size_t start = 0, end;
    while (start < history->touch_count && stretch_at(history, start)->anchor.overrides_made <= number)
        start++;
    for (end = start; end < history->touch_count && stretch_at(history, end)->thread != thread;)
        end++;
    struct suspects suspects = {.evidence = evidence, .start = start, .end = end};
    mark_words(history, &suspects, true);
    for (int side = 0; side < SIDES; side++) {
        size_t room = side == BEFORE_PREEMPTION ? start : history->touch_count - end;
        for (size_t i = 0; i < room && suspects.counts[side] < MOST_SUSPECTS; i++) {
            size_t index = side == BEFORE_PREEMPTION ? start - 1 - i : end + i;
            if (stretch_at(history, index)->thread == thread &&
                may_conflict(evidence, &history->touches[index]))
                *APPEND(suspects.touches[side], suspects.counts[side]) = index;
        }
    }
    mark_words(history, &suspects, false);
    return suspects;
}

void suspects_free(struct suspects *suspects) {
    for (int side = 0; side < SIDES; side++)
        free(suspects->touches[side]);
}

struct suspect_access own_access(const struct suspects *suspects, int side, size_t index) {
    return access_at(&suspects->evidence->history, suspects->touches[side][index]);
}

/* The last block that was allocated at `address` before that touch, or NULL. */
static const struct block *block_at(const struct evidence *evidence, uint64_t address, size_t touch) {
    for (size_t i = evidence->block_count; i--;)
        if (evidence->blocks[i].touch < touch &&
            address - evidence->blocks[i].address < evidence->blocks[i].size)
            return &evidence->blocks[i];
    return NULL;
}

/* A free tells more than a write, and a write more than a read. Among equals the nearest wins. */
static size_t find_partner(const struct suspects *suspects, size_t own) {
    const struct touch *touches = suspects->evidence->history.touches, *mine = &touches[own];
    size_t best = NONE;
    for (size_t i = suspects->start; i < suspects->end && (best == NONE || touches[best].kind != ACCESS_FREE);
         i++) {
        const struct touch *other = &touches[i];
        if (other->address >= mine->address + mine->size || mine->address >= other->address + other->size ||
            other->kind == ACCESS_ALLOCATE || (other->kind == ACCESS_READ && mine->kind == ACCESS_READ))
            continue;
        if (best == NONE || other->kind > touches[best].kind ||
            (other->kind == touches[best].kind && own > i))
            best = i;
    }
    return best;
}

bool describe_suspect(const struct suspects *suspects, int side, size_t index, struct suspect *suspect) {
    const struct evidence *evidence = suspects->evidence;
    const struct history *history = &evidence->history;
    size_t own = suspects->touches[side][index], other = find_partner(suspects, own);
    if (other == NONE)
        return false;
    size_t first = own < other ? own : other, second = own < other ? other : own;
    uint64_t address = history->touches[own].address;
    address = address > history->touches[other].address ? address : history->touches[other].address;
    const struct block *block = block_at(evidence, address, first),
                       *later = block_at(evidence, address, second);
    *suspect =
        (struct suspect){.address = address,
                         .is_unguarded = can_race(history->order, &stretch_at(history, first)->situation,
                                                  &stretch_at(history, second)->situation),
                         .own = access_at(history, own),
                         .other = access_at(history, other),
                         .allocation = block ? block - evidence->blocks + 1 : 0,
                         .block_size = block ? block->size : 0,
                         .offset_in_block = block ? address - block->address : 0};
    /* A thread that goes on using a freed block has a bug even if the other thread has been given it again.
     */
    return block == later ||
           (first == other && suspect->other.kind == ACCESS_FREE && later->touch < suspects->end);
}

#include "analysis/uses/uses.h"

#include <stdlib.h>
#include <string.h>

struct uses uses_of(const struct gs_channel *channel) {
    struct uses uses = {.channel = allocate(sizeof *channel)};
    use_ref use;
    memcpy(uses.channel, channel, offsetof(struct gs_channel, profile));
    size_t size = uses.channel->log_size;
    memcpy(uses.channel->log, channel->log, size < GS_LOG_SIZE ? size : GS_LOG_SIZE);
    FOR_EACH_RECORD (use, uses.channel, GS_REC_USE)
        *APPEND(uses.items, uses.count) = use;
    return uses;
}

void uses_free(struct uses *uses) {
    free(uses->channel);
    free(uses->items);
    *uses = (struct uses){0};
}

size_t find_override(const struct uses *uses, size_t number) {
    size_t i = 0;
    while (i < uses->count && (uses->items[i]->kind != GS_USE_FORCED || uses->items[i]->key != number))
        i++;
    return i;
}

bool is_same_thing(use_ref a, use_ref b) {
    return a->kind <= GS_USE_CALL && b->kind <= GS_USE_CALL && a->object == b->object &&
           (a->key == b->key || !a->key || !b->key);
}

bool is_conflict(use_ref a, use_ref b) {
    return is_same_thing(a, b) && (a->kind >= GS_USE_WRITE || b->kind >= GS_USE_WRITE);
}

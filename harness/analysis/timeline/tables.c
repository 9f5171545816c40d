/* The tables of a timeline: its lanes, locks, texts and stacks. */
#include "analysis/timeline/builder.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#define MOST_NATIVE_STACKS 200 /* naming one can take ten milliseconds */

struct key {
    uint64_t number;
    const char *text; /* the key, where it is not the number */
    uint32_t index;
};

static int compare_keys(const void *left, const void *right) {
    const struct key *a = left, *b = right;
    return a->text ? strcmp(a->text, b->text) : (a->number > b->number) - (a->number < b->number);
}

/* The index that is filed under the key; `key.index` if the key is new. */
static uint32_t look_up(void **tree, struct key key) {
    struct key **found = tfind(&key, tree, compare_keys);
    if (!found && !(found = tsearch(duplicate(&key, sizeof key), tree, compare_keys)))
        die(EXIT_CANNOT_TEST, "out of memory");
    return (*found)->index;
}

uint32_t lane_of(struct timeline_builder *builder, uint32_t thread, unsigned process) {
    struct timeline *timeline = builder->timeline;
    uint32_t index = look_up(&builder->lane_index, (struct key){thread, NULL, timeline->lane_count});
    if (index == timeline->lane_count) {
        *APPEND(timeline->lanes, timeline->lane_count) =
            (struct lane){thread, process, thread_name(builder->run, thread)};
        APPEND(builder->lanes, builder->lane_count);
    }
    return index;
}

uint32_t lock_of(struct timeline_builder *builder, uint64_t address) {
    uint32_t index = look_up(&builder->lock_index, (struct key){address, NULL, builder->lock_count});
    if (index == builder->lock_count)
        APPEND(builder->locks, builder->lock_count);
    return index;
}

uint32_t text_of_words(struct timeline_builder *builder, const char *pattern, ...) {
    struct timeline *timeline = builder->timeline;
    va_list arguments;
    va_start(arguments, pattern);
    char *text = format_list(pattern, arguments);
    va_end(arguments);
    uint32_t index = look_up(&builder->text_index, (struct key){0, text, timeline->text_count});
    if (index == timeline->text_count)
        *APPEND(timeline->texts, timeline->text_count) = text;
    else
        free(text);
    return index;
}

uint32_t keep_stack(struct timeline_builder *builder, struct stack stack) {
    *APPEND(builder->timeline->stacks, builder->timeline->stack_count) = stack;
    APPEND(builder->stack_refs, builder->stack_count);
    return builder->stack_count - 1;
}

uint32_t stack_of_event(struct timeline_builder *builder, gs_ref ref) {
    const struct gs_channel *channel = builder->run->channel;
    const struct gs_stack_record *record = log_stack(channel, ref);
    uint32_t index =
        record ? look_up(&builder->stack_index, (struct key){ref, NULL, builder->stack_count}) : 0;
    if (record && index == builder->stack_count) {
        keep_stack(builder, (struct stack){.python = parse_python_frames(channel, record->python)});
        builder->stack_refs[index] = ref;
    }
    return index;
}

static bool add_native_frames(struct timeline_builder *builder, uint32_t index) {
    gs_ref ref = builder->stack_refs[index];
    if (ref) {
        stack_free(&builder->timeline->stacks[index]);
        builder->timeline->stacks[index] = stack_of_ref(builder->run->symbols, ref);
        builder->stack_refs[index] = 0;
    }
    return ref != 0;
}

void finish_timeline(struct timeline_builder *builder) {
    const struct timeline *timeline = builder->timeline;
    /* Forced events get their native frames first, and then all others. Each pass starts nearest to the
     * failure. */
    size_t named = 0;
    for (int all = 0; all < 2; all++)
        for (size_t i = timeline->moment_count; i-- && named < MOST_NATIVE_STACKS;)
            if (all || timeline->moments[i].kind == MOMENT_FORCED)
                named += add_native_frames(builder, timeline->moments[i].stack);
    void *trees[] = {builder->lane_index, builder->lock_index, builder->stack_index, builder->text_index};
    for (size_t i = 0; i < LENGTH(trees); i++)
        tdestroy(trees[i], free);
    free(builder->lanes);
    free(builder->locks);
    free(builder->stack_refs);
}

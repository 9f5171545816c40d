/* The tables of a timeline: its lanes, locks, texts and stacks. */
#include "analysis/chronicle.h"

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

uint32_t lane_of(struct chronicle *chronicle, uint32_t thread, unsigned process) {
    struct timeline *timeline = chronicle->timeline;
    uint32_t index = look_up(&chronicle->lane_index, (struct key){thread, NULL, timeline->lane_count});
    if (index == timeline->lane_count) {
        *APPEND(timeline->lanes, timeline->lane_count) =
            (struct lane){thread, process, thread_name(chronicle->inquiry, thread)};
        APPEND(chronicle->lanes, chronicle->lane_count);
    }
    return index;
}

uint32_t lock_of(struct chronicle *chronicle, uint64_t address) {
    uint32_t index = look_up(&chronicle->lock_index, (struct key){address, NULL, chronicle->lock_count});
    if (index == chronicle->lock_count)
        APPEND(chronicle->locks, chronicle->lock_count);
    return index;
}

uint32_t text_of_words(struct chronicle *chronicle, const char *pattern, ...) {
    struct timeline *timeline = chronicle->timeline;
    va_list arguments;
    va_start(arguments, pattern);
    char *text = format_list(pattern, arguments);
    va_end(arguments);
    uint32_t index = look_up(&chronicle->text_index, (struct key){0, text, timeline->text_count});
    if (index == timeline->text_count)
        *APPEND(timeline->texts, timeline->text_count) = text;
    else
        free(text);
    return index;
}

uint32_t keep_stack(struct chronicle *chronicle, struct stack stack) {
    *APPEND(chronicle->timeline->stacks, chronicle->timeline->stack_count) = stack;
    APPEND(chronicle->stack_refs, chronicle->stack_count);
    return chronicle->stack_count - 1;
}

uint32_t stack_of_event(struct chronicle *chronicle, gs_ref ref) {
    const struct gs_channel *channel = chronicle->inquiry->channel;
    const struct gs_stack_record *record = log_stack(channel, ref);
    uint32_t index =
        record ? look_up(&chronicle->stack_index, (struct key){ref, NULL, chronicle->stack_count}) : 0;
    if (record && index == chronicle->stack_count) {
        keep_stack(chronicle, (struct stack){.python = parse_python_frames(channel, record->python)});
        chronicle->stack_refs[index] = ref;
    }
    return index;
}

static bool add_native_frames(struct chronicle *chronicle, uint32_t index) {
    gs_ref ref = chronicle->stack_refs[index];
    if (ref) {
        stack_free(&chronicle->timeline->stacks[index]);
        chronicle->timeline->stacks[index] = stack_of_ref(chronicle->inquiry->symbols, ref);
        chronicle->stack_refs[index] = 0;
    }
    return ref != 0;
}

void chronicle_finish(struct chronicle *chronicle) {
    const struct timeline *timeline = chronicle->timeline;
    /* Forced events first, then all others, and of each those nearest to the failure. */
    size_t named = 0;
    for (int all = 0; all < 2; all++)
        for (size_t i = timeline->moment_count; i-- && named < MOST_NATIVE_STACKS;)
            if (all || timeline->moments[i].kind == MOMENT_FORCED)
                named += add_native_frames(chronicle, timeline->moments[i].stack);
    void *trees[] = {chronicle->lane_index, chronicle->lock_index, chronicle->stack_index,
                     chronicle->text_index};
    for (size_t i = 0; i < LENGTH(trees); i++)
        tdestroy(trees[i], free);
    free(chronicle->lanes);
    free(chronicle->locks);
    free(chronicle->stack_refs);
}

void timeline_free(struct timeline *timeline) {
    if (!timeline)
        return;
    for (size_t i = 0; i < timeline->lane_count; i++)
        free(timeline->lanes[i].name);
    for (size_t i = 0; i < timeline->stack_count; i++)
        stack_free(&timeline->stacks[i]);
    for (size_t i = 0; i < timeline->text_count; i++)
        free(timeline->texts[i]);
    void *owned[] = {timeline->lanes,  timeline->moments, timeline->spans,
                     timeline->stacks, timeline->texts,   timeline};
    for (size_t i = 0; i < LENGTH(owned); i++)
        free(owned[i]);
}

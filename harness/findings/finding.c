/* What is done with one finding, whoever made it. */
#include "findings/finding.h"

#include <stdlib.h>

const char *const moment_kind_names[] = {"routine", "forced", "story"};
const char *const span_kind_names[] = {"running",   "ready", "stall", "gil-wait",
                                       "lock-wait", "wait",  "gil",   "collection"};
const char *const access_names[VIEW_KINDS] = {"read", "write", "free", "allocate"};
const char *const access_verbs[VIEW_KINDS] = {"reads", "writes", "frees", "allocates"};

const char *const race_kind_names[RACE_KIND_COUNT] = {
#define X(name, text, before, after) text,
    RACE_KINDS(X)
#undef X
};

char *describe_race(const struct finding *finding) {
    static const char *const words[RACE_KIND_COUNT][2] = {
#define X(name, text, before, after) {before, after},
        RACE_KINDS(X)
#undef X
    };
    const char *const *around = words[finding->race.kind];
    if (finding->race.kind == RACE_OTHER || !finding->conflict_count)
        return NULL;
    return format("%s%s%s", around[0], finding->conflicts->what, around[1]);
}

bool finding_is_listed(const struct finding *finding, const struct strings *list) {
    return strings_contain(list, finding->signature) || strings_contain(list, finding->fingerprint) ||
           (finding->former_signature && strings_contain(list, finding->former_signature));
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

static void access_view_free(struct access_view *access) {
    free(access->thread);
    free(access->where);
    free(access->value);
    stack_free(&access->stack);
}

void conflict_view_free(struct conflict_view *conflict) {
    free(conflict->what);
    access_view_free(&conflict->accesses[0]);
    access_view_free(&conflict->accesses[1]);
    access_view_free(&conflict->allocation);
}

void excerpts_free(struct finding *finding) {
    for (size_t i = 0; i < finding->excerpt_count; i++) {
        free(finding->excerpts[i].file);
        strings_free(&finding->excerpts[i].lines);
    }
    free(finding->excerpts);
    finding->excerpts = NULL;
    finding->excerpt_count = 0;
}

static void story_free(struct story_line *story, size_t count) {
    for (struct story_line *line = story; line < story + count; line++) {
        free(line->thread);
        free(line->action);
        free(line->place);
        stack_free(&line->stack);
    }
    free(story);
}

void forget_race(struct finding *finding) {
    struct window_view *window = &finding->race.window;
    for (size_t i = 0; i < finding->conflict_count; i++)
        conflict_view_free(&finding->conflicts[i]);
    story_free(finding->race.steps, finding->race.step_count);
    void *owned[] = {finding->conflicts, window->thread, window->function, window->start, window->end};
    for (size_t i = 0; i < LENGTH(owned); i++)
        free(owned[i]);
    finding->conflicts = NULL;
    finding->conflict_count = 0;
    finding->race = (struct race_view){0};
}

void finding_free(struct finding *finding) {
    story_free(finding->story, finding->story_count);
    for (struct wait_edge *edge = finding->cycle; edge < finding->cycle + finding->cycle_length; edge++) {
        free(edge->thread);
        free(edge->awaited);
        free(edge->owner);
        free(edge->place);
    }
    free(finding->cycle);
    forget_race(finding);
    timeline_free(finding->timeline);
    excerpts_free(finding);
    for (size_t i = 0; i < finding->thread_count; i++) {
        free(finding->threads[i].name);
        free(finding->threads[i].state);
        stack_free(&finding->threads[i].stack);
    }
    free(finding->fingerprint);
    free(finding->former_signature);
    free(finding->suspected_timeout);
    free(finding->input_file);
    free(finding->script_text);
    free(finding->script);
    free(finding->script_command);
    void *owned[] = {finding->signature, finding->headline, finding->last_words, finding->cause,
                     finding->threads,   finding->output,   finding->replay,     finding->output_file};
    for (size_t i = 0; i < LENGTH(owned); i++)
        free(owned[i]);
    *finding = (struct finding){0};
}

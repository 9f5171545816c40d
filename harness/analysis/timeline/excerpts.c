/* The lines of source that a finding's stacks pass through, with a few around each, and no more: a report is
 * made to be given away. */
#include "analysis/timeline/builder.h"

#include <stdlib.h>
#include <string.h>

#define LINES_AROUND 5
#define LONGEST_LINE 200 /* bytes; a generated file may have very long lines */

struct places {
    const struct frame **frames;
    size_t count;
};

/* Leaves out two kinds of frame whose source cannot be shown: a native file with a relative name, which is
 * relative to where it was compiled; and a notebook, whose file does not have the line numbers of its
 * cells. */
static void add_places(struct places *places, const struct stack *stack) {
    const struct frames both[] = {stack->python, stack->native};
    for (size_t i = 0; i < LENGTH(both); i++)
        for (const struct frame *frame = both[i].items; frame < both[i].items + both[i].count; frame++)
            if (frame->file && frame->line > 0 && (!frame->module || *frame->file == '/') &&
                !ends_with(frame->file, ".ipynb"))
                *(const struct frame **)append_item(&places->frames, &places->count, sizeof(void *)) = frame;
}

static int by_file_and_line(const void *left, const void *right) {
    const struct frame *a = *(const struct frame *const *)left, *b = *(const struct frame *const *)right;
    int order = strcmp(a->file, b->file);
    return order ? order : (a->line > b->line) - (a->line < b->line);
}

/* `frames` are all of one file, and sorted. */
static void add_excerpts_of_file(struct finding *finding, const struct frame **frames, size_t count) {
    AUTO_FREE char *text = read_source((*frames)->file);
    struct excerpt *excerpt = NULL;
    char *rest = text, *line;
    for (int number = 1; (line = strsep(&rest, "\n")) && (rest || *line); number++) {
        for (; count && (*frames)->line < number - LINES_AROUND; count--)
            frames++;
        if (!count)
            return;
        if ((*frames)->line > number + LINES_AROUND) {
            excerpt = NULL;
            continue;
        }
        if (!excerpt) {
            excerpt = APPEND(finding->excerpts, finding->excerpt_count);
            *excerpt = (struct excerpt){.file = copy_text((*frames)->file), .first_line = number};
        }
        line[strcspn(line, "\r")] = 0;
        strings_add(&excerpt->lines, "%.*s", LONGEST_LINE, line);
    }
}

void add_excerpts(struct finding *finding) {
    struct places places = {0};
    excerpts_free(finding);
    for (size_t i = 0; i < finding->thread_count; i++)
        add_places(&places, &finding->threads[i].stack);
    for (size_t i = 0; i < finding->story_count; i++)
        add_places(&places, &finding->story[i].stack);
    for (size_t i = 0; i < finding->conflict_count; i++) {
        add_places(&places, &finding->conflicts[i].accesses[0].stack);
        add_places(&places, &finding->conflicts[i].accesses[1].stack);
        add_places(&places, &finding->conflicts[i].allocation.stack);
    }
    for (size_t i = 0; finding->timeline && i < finding->timeline->stack_count; i++)
        add_places(&places, &finding->timeline->stacks[i]);
    if (places.count)
        qsort(places.frames, places.count, sizeof(void *), by_file_and_line);
    for (size_t first = 0, end = 0; first < places.count; first = end) {
        while (end < places.count && strcmp(places.frames[end]->file, places.frames[first]->file) == 0)
            end++;
        add_excerpts_of_file(finding, places.frames + first, end - first);
    }
    free(places.frames);
}

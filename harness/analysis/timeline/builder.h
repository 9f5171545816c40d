/* Makes the timeline of a finding, and the excerpts of source that go with it. */
#ifndef GS_ANALYSIS_TIMELINE_BUILDER_H
#define GS_ANALYSIS_TIMELINE_BUILDER_H

#include "analysis/story/story.h"

/* timeline.c: `finding` has its story, which may be from another trace of the same run. */
void add_timeline(struct failed_run *run, struct finding *finding);
/* race.c */
void mark_race(struct finding *finding);
/* excerpts.c */
void add_excerpts(struct finding *finding);

/* The rest is private to this folder. */
enum track { TRACK_STATE, TRACK_GIL, TRACK_COLLECTION, TRACKS };

struct lane_state {
    size_t open[TRACKS]; /* from 1: the span that has not ended yet */
    bool exiting;
};

struct lock_state {
    uint32_t owner; /* from 1: the lane that took it last */
};

struct timeline_builder {
    struct failed_run *run;
    struct timeline *timeline;
    struct lane_state *lanes;
    struct lock_state *locks;
    gs_ref *stack_refs; /* beside the timeline's stacks; 0 for one that is not from the log */
    size_t lane_count, lock_count, stack_count;
    void *lane_index, *lock_index, *stack_index, *text_index; /* tsearch() trees */
    struct {
        uint32_t holder; /* from 1: a lane */
        uint32_t since;  /* the position of the last change */
    } gil[GS_MAX_PROCESSES];
    bool collection_forced;
};

/* tables.c: each gives an index, and adds what is not there yet. */
uint32_t lane_of(struct timeline_builder *builder, uint32_t thread, unsigned process);
uint32_t lock_of(struct timeline_builder *builder, uint64_t address);
PRINTF_LIKE(2) uint32_t text_of_words(struct timeline_builder *builder, const char *pattern, ...);
/* The stack has only its Python frames until finish_timeline(). */
uint32_t stack_of_event(struct timeline_builder *builder, gs_ref ref);
/* Takes over the stack. */
uint32_t keep_stack(struct timeline_builder *builder, struct stack stack);
/* Names the native frames, and frees all but the timeline. */
void finish_timeline(struct timeline_builder *builder);

/* spans.c */
void add_event(struct timeline_builder *builder, const struct gs_event_record *event);
void add_last_states(struct timeline_builder *builder);
void end_all_spans(struct timeline_builder *builder);

/* phrases.c */
/* Gives the locks of a deadlock the numbers that its story gives them. */
void number_locks_of_cycle(struct timeline_builder *builder);
/* Returns the index of a text that describes the event. */
uint32_t describe_event(struct timeline_builder *builder, const struct gs_event_record *event);
/* A span with no lane or positions yet. */
struct span describe_wait(struct timeline_builder *builder, uint32_t lane, uint64_t kind, uint64_t object,
                          uint32_t stack);

#endif

/* Makes a timeline in one walk through the events of a traced run, and places the story's lines in it. */
#include "analysis/timeline/builder.h"

#include <stdlib.h>

#define MOST_EVENTS 200000 /* a timeline keeps only the last so many, which bounds its report's size */

static void add_story_line(struct timeline_builder *builder, struct story_line *line) {
    struct timeline *timeline = builder->timeline;
    struct moment moment = {.kind = MOMENT_STORY, .step = line->after.step, .time = line->after.time};
    if (!line->thread_id)
        return;
    if (line->order == AT_THE_END && timeline->moment_count) {
        moment.step = timeline->moments[timeline->moment_count - 1].step;
        moment.time = timeline->moments[timeline->moment_count - 1].time;
    }
    moment.lane = lane_of(builder, line->thread_id, line->after.head.process);
    moment.text = text_of_words(builder, "%s", line->action);
    moment.stack = keep_stack(builder, stack_copy(&line->stack));
    *APPEND(timeline->moments, timeline->moment_count) = moment;
    line->moment = timeline->moment_count;
}

/* Whether the story's line belongs right after this event. It compares steps and not offsets in the log,
 * since the story may come from another trace of this run. */
static bool is_due(const struct story_line *line, const struct gs_event_record *event) {
    const struct gs_event_record *after = &line->after;
    if (line->order == AT_THE_END)
        return false;
    return !after->thread || (event->head.process == after->head.process && event->step > after->step) ||
           (event->thread == after->thread && event->step == after->step && event->what == after->what);
}

/* The first event to keep; NULL if there is none. */
static const struct gs_event_record *choose_start(const struct failed_run *run, struct timeline *timeline) {
    const struct gs_channel *channel = run->channel;
    const struct gs_event_record *event, *first = NULL;
    uint64_t count = 0, from = channel->plan.trace_from, detailed_to = from;
    uint64_t last_step = run->failure->step;
    FOR_EACH_RECORD (event, channel, GS_REC_EVENT) {
        count++;
        last_step = event->step > last_step ? event->step : last_step;
        if (event->what < GS_EV_COUNT && !event->head.process)
            detailed_to = event->step;
    }
    /* The end of the run may log more for each step than the part that fitted, so the next trace covers only
     * three quarters as many steps. */
    uint64_t room = (detailed_to - from) / 4 * 3;
    if (lacks_detail(channel) && detailed_to > from && last_step > detailed_to)
        timeline->retrace_from = last_step - room;
    bool cut = from || count > MOST_EVENTS;
    FOR_EACH_RECORD (event, channel, GS_REC_EVENT)
        if (count-- <= MOST_EVENTS && !first && event->what != GS_MARK_LOCK_MADE)
            first = event;
    timeline->first_step = first && cut ? first->step : 0;
    return first;
}

void add_timeline(struct failed_run *run, struct finding *finding) {
    struct timeline *timeline = allocate(sizeof *timeline);
    const struct gs_event_record *event = choose_start(run, timeline);
    if (!event) {
        timeline_free(timeline);
        return;
    }
    struct timeline_builder builder = {.run = run, .timeline = timeline};
    struct story_line *line = finding->story, *end = line + finding->story_count;
    text_of_words(&builder, "%s", "");
    keep_stack(&builder, (struct stack){0});
    if (finding->cycle_length)
        number_locks_of_cycle(&builder);
    while (line < end && line->order != AT_THE_END && line->after.step < timeline->first_step)
        add_story_line(&builder, line++);
    timeline->first_position = timeline->moment_count;
    for (size_t i = 0; i < GS_MAX_PROCESSES; i++)
        builder.gil[i].since = timeline->first_position;
    for (; event; event = log_next(run->channel, event, GS_REC_EVENT)) {
        add_event(&builder, event);
        while (line < end && is_due(line, event))
            add_story_line(&builder, line++);
    }
    add_last_states(&builder);
    while (line < end)
        add_story_line(&builder, line++);
    end_all_spans(&builder);
    finish_timeline(&builder);
    timeline_free(finding->timeline);
    finding->timeline = timeline;
}

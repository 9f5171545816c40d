/* Follows the state of each thread, and of the GIL, from event to event. */
#include "analysis/timeline/builder.h"

static uint32_t now(const struct timeline_builder *builder) {
    return builder->timeline->moment_count;
}

static struct span *open_span(const struct timeline_builder *builder, uint32_t lane, enum track track) {
    size_t number = builder->lanes[lane].open[track];
    return number ? &builder->timeline->spans[number - 1] : NULL;
}

static void end_span(struct timeline_builder *builder, uint32_t lane, enum track track, uint32_t position) {
    struct span *span = open_span(builder, lane, track);
    if (span)
        span->end = position;
    builder->lanes[lane].open[track] = 0;
}

static void begin_span(struct timeline_builder *builder, uint32_t lane, enum track track, struct span span,
                       uint32_t position) {
    end_span(builder, lane, track, position);
    span.lane = lane;
    span.start = position;
    *APPEND(builder->timeline->spans, builder->timeline->span_count) = span;
    builder->lanes[lane].open[track] = builder->timeline->span_count;
}

static struct span plain_span(struct timeline_builder *builder, enum span_kind kind, const char *text) {
    return (struct span){.kind = kind, .text = text_of_words(builder, "%s", text)};
}

static bool is_running(const struct timeline_builder *builder, uint32_t lane) {
    const struct span *state = open_span(builder, lane, TRACK_STATE);
    return state && state->kind == SPAN_RUNNING;
}

static void run(struct timeline_builder *builder, uint32_t lane) {
    if (!is_running(builder, lane))
        begin_span(builder, lane, TRACK_STATE, plain_span(builder, SPAN_RUNNING, "runs"), now(builder));
}

/* `holder` counts from 1, and is 0 for nobody. */
static void pass_gil(struct timeline_builder *builder, unsigned process, uint32_t holder, uint32_t position) {
    if (builder->gil[process].holder == holder)
        return;
    if (builder->gil[process].holder)
        end_span(builder, builder->gil[process].holder - 1, TRACK_GIL, position);
    if (holder)
        begin_span(builder, holder - 1, TRACK_GIL, plain_span(builder, SPAN_GIL, "holds the GIL"), position);
    builder->gil[process].holder = holder;
    builder->gil[process].since = position;
}

/* The log does not say who held the GIL when the trace or a process began. But a thread that ticks or
 * releases the GIL must have held it. */
static void infer_gil(struct timeline_builder *builder, unsigned process, uint32_t lane) {
    const struct span *state = open_span(builder, lane, TRACK_STATE);
    uint32_t since = builder->gil[process].since;
    pass_gil(builder, process, lane + 1, state && state->start > since ? state->start : since);
}

static void release_gil(struct timeline_builder *builder, unsigned process, uint32_t lane,
                        uint32_t position) {
    infer_gil(builder, process, lane);
    pass_gil(builder, process, 0, position);
}

static void switch_threads(struct timeline_builder *builder, uint32_t lane,
                           const struct gs_event_record *event) {
    if (is_running(builder, lane) && builder->lanes[lane].exiting)
        end_span(builder, lane, TRACK_STATE, now(builder));
    else if (is_running(builder, lane))
        begin_span(builder, lane, TRACK_STATE, describe_wait(builder, lane, GS_WAIT_NONE, 0, 0),
                   now(builder));
    run(builder, lane_of(builder, event->other, event->head.process));
}

/* Applies the event to the spans and to the GIL's holder. `moment` is about to be added for it. */
static void follow(struct timeline_builder *builder, const struct gs_event_record *event,
                   struct moment *moment) {
    uint32_t lane = moment->lane, position = now(builder);
    struct span span = {.text = moment->text, .stack = moment->stack};
    switch (event->what) {
    case GS_EV_GIL_RELEASE:
        release_gil(builder, event->head.process, lane, position + 1);
        break;
    case GS_EV_TICK:
        if (!builder->run->channel->free_threaded)
            infer_gil(builder, event->head.process, lane);
        break;
    case GS_EV_EXIT:
        builder->lanes[lane].exiting = true;
        break;
    case GS_MARK_ACQUIRED: {
        uint32_t lock = lock_of(builder, event->object);
        builder->locks[lock].owner = lane + 1;
        break;
    }
    case GS_MARK_BLOCKED:
        span = describe_wait(builder, lane, event->other, event->object, moment->stack);
        moment->text = span.text;
        begin_span(builder, lane, TRACK_STATE, span, position);
        break;
    case GS_MARK_FORCED:
        /* A forced collection is marked where it starts, which may be a little later. */
        builder->collection_forced |= forced_action(event) == GS_COLLECT;
        moment->kind = forced_action(event) == GS_COLLECT ? MOMENT_ROUTINE : MOMENT_FORCED;
        /* A thread releases the GIL at each tick, but the timeline shows that only where it was preempted or
         * stalled. */
        if (moment->kind == MOMENT_FORCED && forced_moment(event) == GS_EV_TICK &&
            forced_action(event) != GS_STOP && !builder->run->channel->free_threaded)
            release_gil(builder, event->head.process, lane, position);
        span.kind = SPAN_STALL;
        if (forced_stall(event))
            begin_span(builder, lane, TRACK_STATE, span, position);
        else if (forced_action(event) == GS_SWITCH && forced_moment(event) != GS_EV_BLOCK)
            begin_span(builder, lane, TRACK_STATE,
                       describe_wait(builder, lane, GS_WAIT_NONE, 0, moment->stack), position);
        break;
    case GS_MARK_GC_START:
        moment->kind = builder->collection_forced ? MOMENT_FORCED : MOMENT_ROUTINE;
        builder->collection_forced = false;
        span.kind = SPAN_COLLECTION;
        span.text = text_of_words(builder, "collects generation %lu", event->other);
        begin_span(builder, lane, TRACK_COLLECTION, span, position);
        break;
    case GS_MARK_GC_STOP:
        end_span(builder, lane, TRACK_COLLECTION, position + 1);
        break;
    default:
        break;
    }
}

void add_event(struct timeline_builder *builder, const struct gs_event_record *event) {
    uint32_t lane = lane_of(builder, event->thread, event->head.process);
    /* A thread that has just blocked still chooses its successor, and logs that. */
    if (event->what != GS_MARK_FORCED && event->what != GS_MARK_SWITCH)
        run(builder, lane);
    if (event->what == GS_MARK_SWITCH) {
        switch_threads(builder, lane, event);
    } else if (event->what == GS_MARK_GIL_HELD) {
        pass_gil(builder, event->head.process, lane + 1, now(builder));
    } else if (event->what != GS_MARK_LOCK_MADE) {
        struct moment moment = {.lane = lane, .step = event->step, .time = event->time};
        moment.text = event->what == GS_MARK_BLOCKED ? 0 : describe_event(builder, event);
        moment.stack = stack_of_event(builder, event->stack);
        follow(builder, event, &moment);
        *APPEND(builder->timeline->moments, builder->timeline->moment_count) = moment;
    }
}

/* A thread that has no event in the traced part gets its state from its dump. */
void add_last_states(struct timeline_builder *builder) {
    const struct gs_dump_record *dump;
    FOR_EACH_RECORD (dump, builder->run->channel, GS_REC_DUMP) {
        uint32_t lane = lane_of(builder, dump->thread, dump->head.process);
        if (!open_span(builder, lane, TRACK_STATE) && !builder->lanes[lane].exiting) {
            uint32_t stack = keep_stack(builder, stack_of_dump(builder->run->symbols, dump));
            begin_span(builder, lane, TRACK_STATE,
                       describe_wait(builder, lane, dump->wait, dump->object, stack),
                       builder->timeline->first_position);
        }
        if (dump->holds_gil && !builder->run->channel->free_threaded)
            infer_gil(builder, dump->head.process, lane);
    }
}

void end_all_spans(struct timeline_builder *builder) {
    for (uint32_t lane = 0; lane < builder->timeline->lane_count; lane++)
        for (enum track track = 0; track < TRACKS; track++)
            end_span(builder, lane, track, now(builder));
}

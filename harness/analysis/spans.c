/* Follows the state of each thread, and of the GIL, from event to event. */
#include "analysis/chronicle.h"

static uint32_t now(const struct chronicle *chronicle) {
    return chronicle->timeline->moment_count;
}

static struct span *open_span(const struct chronicle *chronicle, uint32_t lane, enum track track) {
    size_t number = chronicle->lanes[lane].open[track];
    return number ? &chronicle->timeline->spans[number - 1] : NULL;
}

static void end_span(struct chronicle *chronicle, uint32_t lane, enum track track, uint32_t position) {
    struct span *span = open_span(chronicle, lane, track);
    if (span)
        span->end = position;
    chronicle->lanes[lane].open[track] = 0;
}

static void begin_span(struct chronicle *chronicle, uint32_t lane, enum track track, struct span span,
                       uint32_t position) {
    end_span(chronicle, lane, track, position);
    span.lane = lane;
    span.start = position;
    *APPEND(chronicle->timeline->spans, chronicle->timeline->span_count) = span;
    chronicle->lanes[lane].open[track] = chronicle->timeline->span_count;
}

static struct span plain_span(struct chronicle *chronicle, enum span_kind kind, const char *text) {
    return (struct span){.kind = kind, .text = text_of_words(chronicle, "%s", text)};
}

static bool is_running(const struct chronicle *chronicle, uint32_t lane) {
    const struct span *state = open_span(chronicle, lane, TRACK_STATE);
    return state && state->kind == SPAN_RUNNING;
}

static void run(struct chronicle *chronicle, uint32_t lane) {
    if (!is_running(chronicle, lane))
        begin_span(chronicle, lane, TRACK_STATE, plain_span(chronicle, SPAN_RUNNING, "runs"), now(chronicle));
}

/* `holder` counts from 1, and is 0 for nobody. */
static void pass_gil(struct chronicle *chronicle, unsigned process, uint32_t holder, uint32_t position) {
    if (chronicle->gil[process].holder == holder)
        return;
    if (chronicle->gil[process].holder)
        end_span(chronicle, chronicle->gil[process].holder - 1, TRACK_GIL, position);
    if (holder)
        begin_span(chronicle, holder - 1, TRACK_GIL, plain_span(chronicle, SPAN_GIL, "holds the GIL"),
                   position);
    chronicle->gil[process].holder = holder;
    chronicle->gil[process].since = position;
}

/* The log does not say who held the GIL as the trace or a process began, but that thread's deeds show it. */
static void infer_gil(struct chronicle *chronicle, unsigned process, uint32_t lane) {
    const struct span *state = open_span(chronicle, lane, TRACK_STATE);
    uint32_t since = chronicle->gil[process].since;
    pass_gil(chronicle, process, lane + 1, state && state->start > since ? state->start : since);
}

static void release_gil(struct chronicle *chronicle, unsigned process, uint32_t lane, uint32_t position) {
    infer_gil(chronicle, process, lane);
    pass_gil(chronicle, process, 0, position);
}

static void switch_threads(struct chronicle *chronicle, uint32_t lane, const struct gs_event_record *event) {
    if (is_running(chronicle, lane) && chronicle->lanes[lane].exiting)
        end_span(chronicle, lane, TRACK_STATE, now(chronicle));
    else if (is_running(chronicle, lane))
        begin_span(chronicle, lane, TRACK_STATE, describe_wait(chronicle, lane, GS_WAIT_NONE, 0, 0),
                   now(chronicle));
    run(chronicle, lane_of(chronicle, event->other, event->head.process));
}

/* What the event changes, as it becomes the next moment. */
static void follow(struct chronicle *chronicle, const struct gs_event_record *event, struct moment *moment) {
    uint32_t lane = moment->lane, position = now(chronicle);
    struct span span = {.text = moment->text, .stack = moment->stack};
    switch (event->what) {
    case GS_EV_GIL_RELEASE:
        release_gil(chronicle, event->head.process, lane, position + 1);
        break;
    case GS_EV_TICK:
        if (!chronicle->inquiry->channel->free_threaded)
            infer_gil(chronicle, event->head.process, lane);
        break;
    case GS_EV_EXIT:
        chronicle->lanes[lane].exiting = true;
        break;
    case GS_MARK_ACQUIRED: {
        uint32_t lock = lock_of(chronicle, event->object);
        chronicle->locks[lock].owner = lane + 1;
        break;
    }
    case GS_MARK_BLOCKED:
        span = describe_wait(chronicle, lane, event->other, event->object, moment->stack);
        moment->text = span.text;
        begin_span(chronicle, lane, TRACK_STATE, span, position);
        break;
    case GS_MARK_FORCED:
        /* A forced collection is marked where it starts, which may be a little later. */
        chronicle->collection_forced |= forced_action(event) == GS_COLLECT;
        moment->kind = forced_action(event) == GS_COLLECT ? MOMENT_ROUTINE : MOMENT_FORCED;
        /* A thread lets go of the GIL at each tick, which shows only if it does not go straight on. */
        if (moment->kind == MOMENT_FORCED && forced_moment(event) == GS_EV_TICK &&
            !chronicle->inquiry->channel->free_threaded)
            release_gil(chronicle, event->head.process, lane, position);
        span.kind = SPAN_STALL;
        if (forced_action(event) == GS_STALL)
            begin_span(chronicle, lane, TRACK_STATE, span, position);
        else if (forced_action(event) == GS_SWITCH && forced_moment(event) != GS_EV_BLOCK)
            begin_span(chronicle, lane, TRACK_STATE,
                       describe_wait(chronicle, lane, GS_WAIT_NONE, 0, moment->stack), position);
        break;
    case GS_MARK_GC_START:
        moment->kind = chronicle->collection_forced ? MOMENT_FORCED : MOMENT_ROUTINE;
        chronicle->collection_forced = false;
        span.kind = SPAN_COLLECTION;
        span.text = text_of_words(chronicle, "collects generation %lu", event->other);
        begin_span(chronicle, lane, TRACK_COLLECTION, span, position);
        break;
    case GS_MARK_GC_STOP:
        end_span(chronicle, lane, TRACK_COLLECTION, position + 1);
        break;
    default:
        break;
    }
}

void add_event(struct chronicle *chronicle, const struct gs_event_record *event) {
    uint32_t lane = lane_of(chronicle, event->thread, event->head.process);
    /* A thread that has just blocked still chooses its successor, and logs that. */
    if (event->what != GS_MARK_FORCED && event->what != GS_MARK_SWITCH)
        run(chronicle, lane);
    if (event->what == GS_MARK_SWITCH) {
        switch_threads(chronicle, lane, event);
    } else if (event->what == GS_MARK_GIL_HELD) {
        pass_gil(chronicle, event->head.process, lane + 1, now(chronicle));
    } else if (event->what != GS_MARK_LOCK_MADE) {
        struct moment moment = {.lane = lane, .step = event->step, .time = event->time};
        moment.text = event->what == GS_MARK_BLOCKED ? 0 : describe_event(chronicle, event);
        moment.stack = stack_of_event(chronicle, event->stack);
        follow(chronicle, event, &moment);
        *APPEND(chronicle->timeline->moments, chronicle->timeline->moment_count) = moment;
    }
}

/* The dumps tell of threads that did nothing in the part that is kept. */
void add_last_states(struct chronicle *chronicle) {
    const struct gs_dump_record *dump;
    FOR_EACH_RECORD (dump, chronicle->inquiry->channel, GS_REC_DUMP) {
        uint32_t lane = lane_of(chronicle, dump->thread, dump->head.process);
        if (!open_span(chronicle, lane, TRACK_STATE) && !chronicle->lanes[lane].exiting) {
            uint32_t stack = keep_stack(chronicle, stack_of_dump(chronicle->inquiry->symbols, dump));
            begin_span(chronicle, lane, TRACK_STATE,
                       describe_wait(chronicle, lane, dump->wait, dump->object, stack),
                       chronicle->timeline->first_position);
        }
        if (dump->holds_gil && !chronicle->inquiry->channel->free_threaded)
            infer_gil(chronicle, dump->head.process, lane);
    }
}

void end_all_spans(struct chronicle *chronicle) {
    for (uint32_t lane = 0; lane < chronicle->timeline->lane_count; lane++)
        for (enum track track = 0; track < TRACKS; track++)
            end_span(chronicle, lane, track, now(chronicle));
}

/* Chrome's trace format, which Perfetto reads. A failure is a process. Each of its threads is a track, and
 * the GIL is one more. A timeline's position is written as a microsecond; virtual time is among the
 * arguments. */
#include "report/report.h"

#include <stdlib.h>

#define SUMMARY_TRACK 0

/* Perfetto gives a thread id to one process only, so the tracks are numbered on through the whole file. */
struct trace {
    json_t *events;
    int process, next_id;
};

static json_t *add_event(struct trace *trace, const char *phase, int track, const char *name,
                         json_t *arguments) {
    json_t *event = json_pack("{ss si si so so}", "ph", phase, "pid", trace->process, "tid",
                              trace->process + track, "name", json_text(name), "args", arguments);
    json_array_append_new(trace->events, event);
    return event;
}

static void name_track(struct trace *trace, int track, const char *name) {
    add_event(trace, "M", track, "thread_name", json_pack("{so}", "name", json_text(name)));
}

static void add_slice(struct trace *trace, int track, const char *category, const char *name, size_t start,
                      size_t end, json_t *arguments) {
    json_object_update_new(
        add_event(trace, "X", track, name, arguments),
        json_pack("{ss sI sI}", "cat", category, "ts", (json_int_t)start, "dur", (json_int_t)(end - start)));
}

static int new_track(struct trace *trace, const char *name) {
    int track = trace->next_id++ - trace->process;
    name_track(trace, track, name);
    return track;
}

static void begin_process(struct trace *trace, const char *name, const char *summary, size_t length,
                          json_t *arguments) {
    trace->process = trace->next_id;
    add_event(trace, "M", SUMMARY_TRACK, "process_name", json_pack("{so}", "name", json_text(name)));
    new_track(trace, "result");
    add_slice(trace, SUMMARY_TRACK, "result", summary, 0, length, arguments);
}

/* Slices on one track must nest. A thread's states and moments do; the GIL and collections get their own. */
static void add_spans(struct trace *trace, const struct timeline *timeline, int first_lane, json_t *places) {
    int tracks[GS_MAX_PROCESSES][2] = {0};
    for (const struct span *span = timeline->spans; span < timeline->spans + timeline->span_count; span++) {
        const struct lane *lane = &timeline->lanes[span->lane];
        const char *name = timeline->texts[span->text];
        int track = first_lane + (int)span->lane;
        if (span->start >= span->end)
            continue;
        AUTO_FREE char *own_name = span->kind >= SPAN_GIL ? format("%s %s", lane->name, name) : NULL;
        if (own_name) {
            int *shared = &tracks[lane->process][span->kind == SPAN_GIL];
            AUTO_FREE char *title = *shared ? NULL : copy_text(span->kind == SPAN_GIL ? "GIL" : "collector");
            if (title && lane->process)
                extend(&title, " of process %u", lane->process);
            track = *shared = title ? new_track(trace, title) : *shared;
        }
        add_slice(trace, track, span_kind_names[span->kind], own_name ? own_name : name, span->start,
                  span->end,
                  json_pack("{sO*}", "place", span->stack ? json_array_get(places, span->stack) : NULL));
    }
}

/* The arrow is a flow, whose two ends belong to the slices at their times. */
static void add_race(struct trace *trace, const struct finding *finding, int first_lane) {
    const struct race_marks *race = &finding->timeline->race;
    const struct window_view *window = &finding->race.window;
    if (!race->window_end)
        return;
    AUTO_FREE char *name = window->thread
                               ? format("%s, from %s to %s", window->function, window->start, window->end)
                               : format("%s is preempted", finding->timeline->lanes[race->window.lane].name);
    int track = new_track(trace, "window");
    add_slice(trace, track, "window", name, race->window.position, race->window_end + 1, json_object());
    for (size_t i = 0; i < LENGTH(finding->conflicts->accesses); i++) {
        const struct access_view *access = &finding->conflicts->accesses[i];
        const struct mark *mark = i ? &race->to : &race->from;
        AUTO_FREE char *action = format("%s %s", access_verbs[access->kind], finding->conflicts->what);
        add_slice(trace, first_lane + (int)mark->lane, "access", action, mark->position, mark->position + 1,
                  json_pack("{so}", "place", json_text(access->where)));
        json_object_update_new(
            add_event(trace, i ? "f" : "s", first_lane + (int)mark->lane, "race", json_object()),
            json_pack("{ss si sI ss}", "cat", "access", "id", trace->process, "ts",
                      (json_int_t)mark->position, "bp", "e"));
    }
}

static void add_timeline_events(struct trace *trace, const struct finding *finding) {
    const struct timeline *timeline = finding->timeline;
    json_t *places = json_array();
    int first_lane = trace->next_id - trace->process;
    for (size_t i = 0; i < timeline->stack_count; i++) {
        AUTO_FREE char *place = describe_place(&timeline->stacks[i]);
        json_array_append_new(places, json_text(place));
    }
    for (size_t i = 0; i < timeline->lane_count; i++)
        new_track(trace, timeline->lanes[i].name);
    add_spans(trace, timeline, first_lane, places);
    for (size_t i = 0; i < timeline->moment_count; i++) {
        const struct moment *moment = &timeline->moments[i];
        const char *kind = moment_kind_names[moment->kind];
        AUTO_FREE char *name =
            format("%s%s", moment->kind == MOMENT_FORCED ? "FORCED: " : "", timeline->texts[moment->text]);
        add_slice(trace, first_lane + (int)moment->lane, kind, name, i, i + 1,
                  json_pack("{sI sI sO}", "step", (json_int_t)(moment->step & INT64_MAX), "virtual_ns",
                            (json_int_t)(moment->time & INT64_MAX), "place",
                            json_array_get(places, moment->stack)));
    }
    add_race(trace, finding, first_lane);
    json_decref(places);
}

static void add_finding(struct trace *trace, const struct result *result, const char *label,
                        const struct finding *finding) {
    AUTO_FREE char *name = format("%s: %s", label, finding->fingerprint), *summary = finding_summary(finding);
    AUTO_FREE char *explanation = finding_explanation(finding);
    AUTO_FREE char *command = finding->replay ? replay_command(finding) : NULL;
    const struct timeline *timeline = finding->timeline;
    begin_process(
        trace, name, summary, timeline ? timeline->moment_count : 1,
        json_pack("{so* so* so*}", "explanation", json_text(explanation), "replay",
                  command ? json_text(command) : NULL, "note",
                  timeline_note(result, finding) ? json_string(timeline_note(result, finding)) : NULL));
    if (timeline)
        add_timeline_events(trace, finding);
}

char *render_trace(const struct result *result) {
    struct trace trace = {.events = json_array(), .next_id = 1};
    for (const struct target_result *target = result->targets;
         target < result->targets + result->target_count; target++) {
        AUTO_FREE char *label = target_label(target->name, target->variant);
        AUTO_FREE char *verdict = target->skipped.message
                                      ? format("not tested: %s", target->skipped.message)
                                      : format("no failure in %lu run%s", target->runs, plural(target->runs));
        if (!target->finding_count)
            begin_process(&trace, label, verdict, 1, json_object());
        for (size_t i = 0; i < target->finding_count; i++)
            add_finding(&trace, result, label, &target->findings[i]);
    }
    AUTO_FREE char *gaps = describe_incompleteness(result);
    if (gaps)
        begin_process(&trace, "the whole campaign", gaps, 1, json_object());
    json_t *document = json_pack("{so}", "traceEvents", trace.events);
    char *text = json_dumps(document, JSON_COMPACT);
    json_decref(document);
    extend(&text, "\n");
    return text;
}

/* Reads what json.c writes. A field that the first files of the format lacked is optional, and one that we
 * do not know is passed over. */
#include "report/result_file.h"

#include "protocol/names.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define LARGEST_COUNT (1ll << 53) /* what a JSON number holds exactly everywhere */

/* An object, and the first of its fields that was found wrong. */
struct fields {
    const json_t *object;
    const char *wrong;
};

static const json_t *field(struct fields *fields, const char *key, json_type type, bool required) {
    const json_t *value = json_object_get(fields->object, key);
    bool fits = type == JSON_TRUE   ? json_is_boolean(value)
                : type == JSON_REAL ? json_is_number(value)
                                    : value && json_typeof(value) == type;
    if (!fits && (required || (value && !json_is_null(value))) && !fields->wrong)
        fields->wrong = key;
    return fits ? value : NULL;
}

static void require(struct fields *fields, const char *key, bool holds) {
    if (!holds && !fields->wrong)
        fields->wrong = key;
}

static char *text(struct fields *fields, const char *key, bool required) {
    return copy_text(json_string_value(field(fields, key, JSON_STRING, required)));
}

static bool flag(struct fields *fields, const char *key) {
    return json_is_true(field(fields, key, JSON_TRUE, false));
}

static uint64_t number(struct fields *fields, const char *key, bool required, json_int_t most) {
    json_int_t value = json_integer_value(field(fields, key, JSON_INTEGER, required));
    require(fields, key, value >= 0 && value <= most);
    return fields->wrong ? 0 : (uint64_t)value;
}

static double seconds(struct fields *fields, const char *key) {
    double value = json_number_value(field(fields, key, JSON_REAL, false));
    require(fields, key, value >= 0 && value <= LARGEST_COUNT);
    return value;
}

static int one_of(struct fields *fields, const char *key, bool required, const char *const *names,
                  int count) {
    const char *name = json_string_value(field(fields, key, JSON_STRING, required));
    int index = name ? gs_name_index(names, count, name) : 0;
    require(fields, key, index >= 0);
    return index < 0 ? 0 : index;
}

static void read_list(struct fields *fields, const char *key, bool required,
                      void (*read_item)(struct fields *item, void *owner), void *owner) {
    const json_t *array = field(fields, key, JSON_ARRAY, required);
    for (size_t i = 0; i < json_array_size(array) && !fields->wrong; i++) {
        struct fields item = {json_array_get(array, i), NULL};
        require(&item, key, json_is_object(item.object));
        read_item(&item, owner);
        fields->wrong = item.wrong;
    }
}

static void read_frame(struct fields *fields, void *owner) {
    struct frames *frames = owner;
    struct frame *frame = APPEND(frames->items, frames->count);
    frame->module = text(fields, "module", false);
    frame->function = text(fields, "function", !frame->module);
    frame->file = text(fields, "file", !frame->module);
    frame->line = (int)json_integer_value(field(fields, "line", JSON_INTEGER, false));
    frame->own = flag(fields, "own");
    frame->offset = number(fields, "offset", false, LLONG_MAX);
}

static void read_thread(struct fields *fields, void *owner) {
    struct finding *finding = owner;
    struct thread_view *thread = APPEND(finding->threads, finding->thread_count);
    thread->name = text(fields, "name", true);
    thread->state = text(fields, "state", true);
    read_list(fields, "python", false, read_frame, &thread->stack.python);
    read_list(fields, "native", false, read_frame, &thread->stack.native);
}

static void read_line(struct fields *fields, struct story_line *line) {
    line->thread = text(fields, "thread", true);
    line->action = text(fields, "action", true);
    line->place = text(fields, "place", true);
}

static void read_story_line(struct fields *fields, void *owner) {
    struct finding *finding = owner;
    read_line(fields, APPEND(finding->story, finding->story_count));
}

static void read_step(struct fields *fields, void *owner) {
    struct race_view *race = owner;
    read_line(fields, APPEND(race->steps, race->step_count));
}

static void read_race(struct fields *owner, struct race_view *race) {
    struct fields fields = {field(owner, "race", JSON_OBJECT, false), NULL};
    race->kind = one_of(&fields, "kind", false, race_kind_names, RACE_KIND_COUNT);
    read_list(&fields, "steps", false, read_step, race);
    if ((fields.object = field(&fields, "window", JSON_OBJECT, false)))
        race->window = (struct window_view){text(&fields, "thread", true), text(&fields, "function", true),
                                            text(&fields, "from", true), text(&fields, "to", true)};
    owner->wrong = owner->wrong ? owner->wrong : fields.wrong;
}

static void read_wait_edge(struct fields *fields, void *owner) {
    struct finding *finding = owner;
    struct wait_edge *edge = APPEND(finding->cycle, finding->cycle_length);
    edge->thread = text(fields, "thread", true);
    edge->awaited = text(fields, "waits_for", true);
    edge->owner = text(fields, "held_by", false);
    edge->place = text(fields, "place", true);
}

static void read_access(struct fields *owner, const char *key, const json_t *object,
                        struct access_view *access) {
    struct fields fields = {object, owner->wrong};
    require(&fields, key, json_is_object(object));
    access->thread = text(&fields, "thread", true);
    access->kind = one_of(&fields, "access", true, access_names, VIEW_KINDS);
    access->where = text(&fields, "where", true);
    access->value = text(&fields, "value", false);
    read_list(&fields, "python", false, read_frame, &access->stack.python);
    read_list(&fields, "native", false, read_frame, &access->stack.native);
    owner->wrong = fields.wrong;
}

static void read_conflict(struct fields *fields, void *owner) {
    struct finding *finding = owner;
    struct conflict_view *conflict = APPEND(finding->conflicts, finding->conflict_count);
    const json_t *accesses = field(fields, "accesses", JSON_ARRAY, true);
    const json_t *allocation = field(fields, "allocation", JSON_OBJECT, false);
    conflict->what = text(fields, "what", true);
    conflict->verified = flag(fields, "verified");
    for (size_t i = 0; i < LENGTH(conflict->accesses); i++)
        read_access(fields, "accesses", json_array_get(accesses, i), &conflict->accesses[i]);
    if (allocation)
        read_access(fields, "allocation", allocation, &conflict->allocation);
}

static void read_finding(struct fields *fields, void *owner) {
    struct target_result *target = owner;
    struct finding *finding = APPEND(target->findings, target->finding_count);
    /* Without their parts, the summary and the explanation are kept whole. */
    bool has_parts = json_object_get(fields->object, "headline") != NULL;
    finding->kind = one_of(fields, "kind", true, gs_failure_names, GS_FAIL_KINDS);
    finding->phase = one_of(fields, "phase", false, gs_phase_names, GS_PHASES);
    finding->signature = text(fields, "signature", true);
    finding->former_signature = text(fields, "former_signature", false);
    finding->fingerprint = text(fields, "fingerprint", false);
    if (!finding->fingerprint)
        finding->fingerprint = copy_text(finding->signature);
    finding->headline = text(fields, has_parts ? "headline" : "summary", true);
    finding->last_words = text(fields, "last_words", false);
    finding->cause = text(fields, has_parts ? "cause" : "explanation", false);
    finding->first_run = number(fields, "first_run", true, LARGEST_COUNT);
    finding->first_seconds = seconds(fields, "first_seconds");
    finding->count = number(fields, "count", true, LARGEST_COUNT);
    finding->confirmed = flag(fields, "confirmed");
    finding->unstressed = flag(fields, "unstressed");
    finding->ignored = flag(fields, "ignored");
    finding->preemptions = number(fields, "preemptions", false, INT_MAX);
    finding->collections = number(fields, "collections", false, INT_MAX);
    finding->chaos_tries = number(fields, "replay_tries", false, INT_MAX);
    finding->chaos_hits = number(fields, "replay_hits", false, finding->chaos_tries);
    finding->replay = text(fields, "replay", false);
    finding->output_file = text(fields, "output", false);
    finding->input_file = text(fields, "input", false);
    finding->script = text(fields, "script", false);
    finding->script_command = text(fields, "script_command", false);
    read_list(fields, "cycle", false, read_wait_edge, finding);
    read_list(fields, "conflicts", false, read_conflict, finding);
    read_race(fields, &finding->race);
    read_list(fields, "story", false, read_story_line, finding);
    read_list(fields, "threads", false, read_thread, finding);
}

static void read_warning(struct fields *fields, void *owner) {
    struct target_result *target = owner;
    struct warning *warning = APPEND(target->warnings, target->warning_count);
    warning->kind = one_of(fields, "kind", true, gs_warning_names, GS_WARN_KINDS);
    warning->summary = text(fields, "summary", true);
}

/* A later release may have kinds of notes that this one does not know. */
static void read_note(struct fields *fields, void *target) {
    AUTO_FREE char *name = text(fields, "kind", true), *summary = text(fields, "summary", true);
    int kind = gs_name_index(gs_note_names, GS_NOTE_KIND_COUNT, name);
    if (summary)
        add_note(target, kind < 0 ? GS_NOTE_OTHER : kind, "%s", summary);
}

static void read_run_range(struct fields *fields, void *owner) {
    struct target_result *target = owner;
    struct run_range *range = APPEND(target->ranges, target->range_count);
    range->first = number(fields, "first", true, LARGEST_COUNT);
    range->last = number(fields, "last", true, LARGEST_COUNT);
    range->step = number(fields, "step", true, MOST_SHARDS);
    require(fields, "run_numbers", range->first && range->first <= range->last && range->step);
}

static void read_target(struct fields *fields, void *owner) {
    struct result *result = owner;
    struct target_result *target = APPEND(result->targets, result->target_count);
    target->name = text(fields, "name", true);
    target->variant = text(fields, "variant", false);
    target->expect = one_of(fields, "expect", true, expectation_names, EXPECT_UNSTATED);
    target->skipped.message = text(fields, "skipped", false);
    target->skipped.status =
        number(fields, "skipped_status", false, UCHAR_MAX) == EXIT_USAGE ? EXIT_USAGE : EXIT_CANNOT_TEST;
    target->python_version = text(fields, "python", false);
    target->why_cold = text(fields, "why_cold", false);
    target->made_by = text(fields, "made_by", false);
    target->note = text(fields, "note", false);
    target->seconds = seconds(fields, "seconds");
    target->runs = number(fields, "runs", true, LARGEST_COUNT);
    target->finalized_runs = number(fields, "finalized_runs", false, LARGEST_COUNT);
    target->chaos_runs = number(fields, "chaos_runs", false, LARGEST_COUNT);
    target->native_runs = number(fields, "native_runs", false, LARGEST_COUNT);
    target->native_conflicts = number(fields, "native_conflicts", false, INT_MAX);
    target->native_conflicts_tried = number(fields, "native_conflicts_tried", false, INT_MAX);
    target->python_conflicts = number(fields, "python_conflicts", false, INT_MAX);
    target->python_conflicts_tried = number(fields, "python_conflicts_tried", false, INT_MAX);
    target->schedules = number(fields, "schedules", false, LARGEST_COUNT);
    target->choices = number(fields, "choices", false, LLONG_MAX);
    target->threads = number(fields, "threads", false, INT_MAX);
    target->collection_sites = number(fields, "collection_sites", false, INT_MAX);
    read_list(fields, "run_numbers", false, read_run_range, target);
    read_list(fields, "warnings", true, read_warning, target);
    read_list(fields, "notes", false, read_note, target);
    read_list(fields, "failures", true, read_finding, target);
}

static void read_shard(struct fields *fields, void *owner) {
    struct result *result = owner;
    unsigned previous = result->held_count ? result->held[result->held_count - 1].number : 0;
    struct shard *shard = APPEND(result->held, result->held_count);
    shard->number = number(fields, "shard", true, result->shards);
    shard->finished = flag(fields, "finished");
    require(fields, "shard", shard->number > previous);
}

static void read_document(struct fields *fields, struct result *result) {
    result->seconds = seconds(fields, "seconds");
    result->interrupted = flag(fields, "interrupted");
    result->strict = flag(fields, "strict");
    result->campaign = text(fields, "campaign", false);
    result->seed = number(fields, "seed", false, LLONG_MAX);
    result->shards = number(fields, "shards", false, MOST_SHARDS);
    read_list(fields, "holds", result->shards != 0, read_shard, result);
    require(fields, "holds", !result->shards || result->held_count);
    if (!result->shards) {
        result->shards = 1;
        *APPEND(result->held, result->held_count) = (struct shard){1, !result->interrupted};
    }
    read_list(fields, "targets", true, read_target, result);
}

bool result_read(const char *path, struct result *result, struct problem *problem) {
    *result = (struct result){0};
    json_t *document = read_json_file(path, "result file", problem);
    const json_t *version = json_object_get(document, "format");
    struct fields fields = {document, NULL};
    bool read = false;
    if (!document)
        return false;
    if (!json_is_integer(version) || !json_object_get(document, "targets")) {
        refuse(problem, EXIT_USAGE, "%s is not a result file, which is what a search writes with --json",
               path);
    } else if (json_integer_value(version) != RESULT_FORMAT) {
        refuse(problem, EXIT_USAGE, "%s has format %lld, and this gilstress reads only format %d", path,
               json_integer_value(version), RESULT_FORMAT);
    } else {
        read_document(&fields, result);
        read = !fields.wrong ||
               refuse(problem, EXIT_USAGE, "%s is a damaged result file: \"%s\" is missing or wrong", path,
                      fields.wrong);
    }
    json_decref(document);
    if (!read)
        result_free(result);
    return read;
}

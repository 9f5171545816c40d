/* The result file. docs/reference.md describes it; a field, once there, stays. */
#include "protocol/names.h"
#include "report/report.h"

#include <stdlib.h>

static json_t *owned_text(char *text) {
    json_t *value = json_text(text);
    free(text);
    return value;
}

json_t *frames_to_json(const struct frames *frames) {
    json_t *array = json_array();
    for (const struct frame *frame = frames->items; frame < frames->items + frames->count; frame++)
        json_array_append_new(array, json_pack("{so so si so sI sb}", "function", json_text(frame->function),
                                               "file", json_text(frame->file), "line", frame->line, "module",
                                               json_text(frame->module), "offset",
                                               (json_int_t)(frame->offset & INT64_MAX), "own", frame->own));
    return array;
}

static json_t *story_to_json(const struct story_line *story, size_t count) {
    json_t *array = json_array();
    for (const struct story_line *line = story; line < story + count; line++)
        json_array_append_new(array, json_pack("{so so so}", "thread", json_text(line->thread), "action",
                                               json_text(line->action), "place", json_text(line->place)));
    return array;
}

static json_t *race_to_json(const struct finding *finding) {
    const struct window_view *window = &finding->race.window;
    if (!finding->conflict_count)
        return json_null();
    return json_pack("{ss so so so}", "kind", race_kind_names[finding->race.kind], "summary",
                     owned_text(describe_race(finding)), "steps",
                     story_to_json(finding->race.steps, finding->race.step_count), "window",
                     window->thread ? json_pack("{so so so so}", "thread", json_text(window->thread),
                                                "function", json_text(window->function), "from",
                                                json_text(window->start), "to", json_text(window->end))
                                    : json_null());
}

/* What the summary and the explanation were made of, so that a merged result reads as a direct one does. */
static void add_parts(json_t *object, const struct finding *finding) {
    json_t *story = story_to_json(finding->story, finding->story_count);
    json_object_update_new(object, json_pack("{so so so so si si}", "headline", json_text(finding->headline),
                                             "last_words", json_text(finding->last_words), "story", story,
                                             "cause", json_text(finding->cause), "replay_tries",
                                             finding->chaos_tries, "replay_hits", finding->chaos_hits));
}

static json_t *cycle_to_json(const struct finding *finding) {
    json_t *array = json_array();
    for (const struct wait_edge *edge = finding->cycle; edge < finding->cycle + finding->cycle_length; edge++)
        json_array_append_new(array, json_pack("{so so so so}", "thread", json_text(edge->thread),
                                               "waits_for", json_text(edge->awaited), "held_by",
                                               json_text(edge->owner), "place", json_text(edge->place)));
    return array;
}

static json_t *access_to_json(const struct access_view *access) {
    if (!access->thread)
        return json_null();
    return json_pack("{so so ss so so so}", "thread", json_text(access->thread), "value",
                     json_text(access->value), "access", access_names[access->kind], "where",
                     json_text(access->where), "python", frames_to_json(&access->stack.python), "native",
                     frames_to_json(&access->stack.native));
}

static json_t *conflicts_to_json(const struct finding *finding) {
    json_t *array = json_array();
    for (const struct conflict_view *each = finding->conflicts;
         each < finding->conflicts + finding->conflict_count; each++)
        json_array_append_new(array, json_pack("{so sb s[oo] so}", "what", json_text(each->what), "verified",
                                               each->verified, "accesses", access_to_json(&each->accesses[0]),
                                               access_to_json(&each->accesses[1]), "allocation",
                                               access_to_json(&each->allocation)));
    return array;
}

static json_t *ranges_to_json(const struct target_result *target) {
    json_t *array = json_array();
    for (const struct run_range *range = target->ranges; range < target->ranges + target->range_count;
         range++)
        json_array_append_new(array, json_pack("{sI sI sI}", "first", (json_int_t)range->first, "last",
                                               (json_int_t)range->last, "step", (json_int_t)range->step));
    return array;
}

static void add_shards(json_t *document, const struct result *result) {
    json_t *held = json_array(), *lost = json_array();
    for (unsigned number = 1, next = 0; number <= result->shards; number++) {
        if (next < result->held_count && result->held[next].number == number)
            json_array_append_new(
                held, json_pack("{si sb}", "shard", number, "finished", result->held[next++].finished));
        else if (result->merged)
            json_array_append_new(lost, json_integer(number));
    }
    json_object_update_new(document, json_pack("{so sI si so so}", "campaign", json_text(result->campaign),
                                               "seed", (json_int_t)result->seed, "shards", result->shards,
                                               "holds", held, "lost_shards", lost));
}

static json_t *finding_to_json(const struct finding *finding) {
    json_t *threads = json_array(), *object = json_object();
    for (const struct thread_view *thread = finding->threads;
         thread < finding->threads + finding->thread_count; thread++)
        json_array_append_new(threads, json_pack("{so so so so}", "name", json_text(thread->name), "state",
                                                 json_text(thread->state), "python",
                                                 frames_to_json(&thread->stack.python), "native",
                                                 frames_to_json(&thread->stack.native)));
    json_object_set_new(object, "kind", json_string(gs_failure_names[finding->kind]));
    json_object_set_new(object, "signature", json_text(finding->signature));
    json_object_set_new(object, "former_signature", json_text(finding->former_signature));
    json_object_set_new(object, "fingerprint", json_text(finding->fingerprint));
    json_object_set_new(object, "summary", owned_text(finding_summary(finding)));
    json_object_set_new(object, "explanation", owned_text(finding_explanation(finding)));
    json_object_set_new(object, "phase", json_string(gs_phase_names[finding->phase]));
    json_object_set_new(object, "first_run", json_integer((json_int_t)finding->first_run));
    json_object_set_new(object, "first_seconds", json_real(finding->first_seconds));
    json_object_set_new(object, "count", json_integer((json_int_t)finding->count));
    json_object_set_new(object, "confirmed", json_boolean(finding->confirmed));
    json_object_set_new(object, "unstressed", json_boolean(finding->unstressed));
    json_object_set_new(object, "ignored", json_boolean(finding->ignored));
    json_object_set_new(object, "preemptions", json_integer(finding->preemptions));
    json_object_set_new(object, "collections", json_integer(finding->collections));
    json_object_set_new(object, "replay_rate",
                        finding->chaos_tries ? json_real((double)finding->chaos_hits / finding->chaos_tries)
                                             : json_null());
    json_object_set_new(object, "replay", json_text(finding->replay));
    json_object_set_new(object, "output", json_text(finding->output_file));
    json_object_set_new(object, "input", json_text(finding->input_file));
    add_parts(object, finding);
    json_object_set_new(object, "cycle", cycle_to_json(finding));
    json_object_set_new(object, "conflicts", conflicts_to_json(finding));
    json_object_set_new(object, "race", race_to_json(finding));
    json_object_set_new(object, "script", json_text(finding->script));
    json_object_set_new(object, "script_command", json_text(finding->script_command));
    json_object_set_new(object, "threads", threads);
    return object;
}

static json_t *notes_to_json(const struct target_result *target) {
    json_t *array = json_array();
    for (const struct note *note = target->notes; note < target->notes + target->note_count; note++)
        json_array_append_new(array, json_pack("{ss so}", "kind", gs_note_names[note->kind], "summary",
                                               json_text(note->summary)));
    return array;
}

static json_t *warning_to_json(const struct warning *warning) {
    const struct finding *finding = warning->finding;
    json_t *object =
        json_pack("{ss so}", "kind", gs_warning_names[warning->kind], "summary", json_text(warning->summary));
    if (finding)
        json_object_update_new(object,
                               json_pack("{so so so}", "conflicts", conflicts_to_json(finding), "replay",
                                         json_text(finding->replay), "script", json_text(finding->script)));
    return object;
}

static json_t *teams_to_json(const struct method_teams *teams) {
    static const char *const keys[] = {"first", "second", "third"};
    json_t *pairs = json_array(), *triples = json_array();
    for (const struct method_team *team = teams->items; team < teams->items + teams->count; team++) {
        json_t *item = json_object();
        for (size_t side = 0; side < team->size && side < LENGTH(keys); side++)
            json_object_set_new(item, keys[side], json_text(teams->called.items[team->members[side]]));
        json_object_set_new(item, "result", json_string(team_result_names[team->result]));
        json_array_append_new(team->size == 2 ? pairs : triples, item);
    }
    return json_pack("{so so so so}", "called", json_from_strings(&teams->called), "uncalled",
                     json_from_strings(&teams->uncalled), "pairs", pairs, "triples", triples);
}

static json_t *target_to_json(const struct target_result *target) {
    json_t *warnings = json_array(), *failures = json_array(), *object = json_object();
    for (size_t i = 0; i < target->warning_count; i++)
        json_array_append_new(warnings, warning_to_json(&target->warnings[i]));
    for (size_t i = 0; i < target->finding_count; i++)
        json_array_append_new(failures, finding_to_json(&target->findings[i]));
    json_object_set_new(object, "name", json_text(target->name));
    json_object_set_new(object, "variant", json_text(target->variant));
    json_object_set_new(object, "expect", json_string(expectation_names[target->expect]));
    json_object_set_new(object, "skipped", json_text(target->skipped.message));
    json_object_set_new(object, "skipped_status",
                        target->skipped.message ? json_integer(target->skipped.status) : json_null());
    json_object_set_new(object, "made_by", json_text(target->made_by));
    if (target->teams.called.count + target->teams.uncalled.count)
        json_object_set_new(object, "methods", teams_to_json(&target->teams));
    json_object_set_new(object, "python", json_text(target->python_version));
    json_object_set_new(object, "seconds", json_real(target->seconds));
    json_object_set_new(object, "runs", json_integer((json_int_t)target->runs));
    json_object_set_new(object, "run_numbers", ranges_to_json(target));
    json_object_set_new(object, "finalized_runs", json_integer((json_int_t)target->finalized_runs));
    json_object_set_new(object, "chaos_runs", json_integer((json_int_t)target->chaos_runs));
    json_object_set_new(object, "native_runs", json_integer((json_int_t)target->native_runs));
    json_object_set_new(object, "native_conflicts", json_integer(target->native_conflicts));
    json_object_set_new(object, "native_conflicts_tried", json_integer(target->native_conflicts_tried));
    json_object_set_new(object, "python_conflicts", json_integer(target->python_conflicts));
    json_object_set_new(object, "python_conflicts_tried", json_integer(target->python_conflicts_tried));
    json_object_set_new(object, "schedules", json_integer((json_int_t)target->schedules));
    json_object_set_new(object, "threads", json_integer(target->threads));
    json_object_set_new(object, "choices", json_integer((json_int_t)target->choices));
    json_object_set_new(object, "collection_sites", json_integer(target->collection_sites));
    json_object_set_new(object, "why_cold", json_text(target->why_cold));
    json_object_set_new(object, "note", json_text(target->note));
    json_object_set_new(object, "notes", notes_to_json(target));
    json_object_set_new(object, "warnings", warnings);
    json_object_set_new(object, "failures", failures);
    return object;
}

json_t *result_to_json(const struct result *result) {
    json_t *targets = json_array();
    for (size_t i = 0; i < result->target_count; i++)
        json_array_append_new(targets, target_to_json(&result->targets[i]));
    json_t *document = json_pack("{si sf sb sb}", "format", RESULT_FORMAT, "seconds", result->seconds,
                                 "interrupted", result->interrupted, "strict", result->strict);
    add_shards(document, result);
    json_object_set_new(document, "targets", targets);
    return document;
}

/* One page that needs no network. It is the files of page/ and the result as JSON, which the page's script
 * reads from a hidden element and only ever shows as text. */
#include "report/report.h"

#include <stdlib.h>
#include <string.h>

/* The assembler finds the files through the include path. */
#define FILE_OF_PAGE(name) ".incbin \"report/page/" name "\"\n"
#define EMBED(symbol, files)                                                                               \
    __asm__(".pushsection .rodata\n" #symbol ":\n" files ".byte 0\n.popsection");                          \
    extern const char symbol[] __attribute__((visibility("hidden"))) /* NOLINT(bugprone-macro-parentheses) \
                                                                      */

EMBED(page_markup, FILE_OF_PAGE("page.html"));
EMBED(page_style, FILE_OF_PAGE("page.css"));
EMBED(page_script,
      FILE_OF_PAGE("elements.js") FILE_OF_PAGE("stacks.js") FILE_OF_PAGE("cycle.js") FILE_OF_PAGE("model.js")
          FILE_OF_PAGE("paint.js") FILE_OF_PAGE("timeline.js") FILE_OF_PAGE("page.js"));

static void add_numbers(json_t *array, const uint64_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_integer((json_int_t)(numbers[i] & INT64_MAX)));
}

static json_t *names_to_json(const char *const *names, size_t count) {
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_text(names[i]));
    return array;
}

/* Stacks share most of their frames, so each frame goes into `all` once, and a stack is their numbers. */
static json_t *frame_numbers(const struct frames *frames, json_t *all, json_t *known) {
    json_t *numbers = json_array(), *described = frames_to_json(frames), *frame;
    size_t index;
    json_array_foreach (described, index, frame) {
        AUTO_FREE char *key = json_dumps(frame, JSON_COMPACT);
        if (!json_object_get(known, key)) {
            json_object_set_new(known, key, json_integer((json_int_t)json_array_size(all)));
            json_array_append(all, frame);
        }
        json_array_append(numbers, json_object_get(known, key));
    }
    json_decref(described);
    return numbers;
}

/* Moments and spans are flat arrays of numbers, six to each, in the order that model.js reads them. */
static json_t *timeline_to_json(const struct timeline *timeline) {
    json_t *lanes = json_array(), *moments = json_array(), *spans = json_array(), *stacks = json_array();
    json_t *frames = json_array(), *known = json_object();
    for (size_t i = 0; i < timeline->lane_count; i++)
        json_array_append_new(lanes, json_text(timeline->lanes[i].name));
    for (const struct moment *at = timeline->moments; at < timeline->moments + timeline->moment_count; at++)
        add_numbers(moments, (uint64_t[]){at->kind, at->lane, at->text, at->stack, at->step, at->time / 1000},
                    6);
    for (const struct span *at = timeline->spans; at < timeline->spans + timeline->span_count; at++)
        if (at->start < at->end)
            add_numbers(spans, (uint64_t[]){at->kind, at->lane, at->text, at->stack, at->start, at->end}, 6);
    for (const struct stack *at = timeline->stacks; at < timeline->stacks + timeline->stack_count; at++)
        json_array_append_new(stacks, json_pack("[oo]", frame_numbers(&at->python, frames, known),
                                                frame_numbers(&at->native, frames, known)));
    json_decref(known);
    const struct race_marks *race = &timeline->race;
    json_t *marks = race->window_end
                        ? json_pack("{si si si s[ii] s[ii]}", "lane", race->window.lane, "start",
                                    race->window.position, "end", race->window_end, "from", race->from.lane,
                                    race->from.position, "to", race->to.lane, race->to.position)
                        : json_null();
    return json_pack("{so so so so so so so so so sI si}", "race", marks, "lanes", lanes, "moments", moments,
                     "spans", spans, "stacks", stacks, "frames", frames, "texts",
                     names_to_json((const char *const *)timeline->texts, timeline->text_count),
                     "moment_kinds", names_to_json(moment_kind_names, MOMENT_KINDS), "span_kinds",
                     names_to_json(span_kind_names, SPAN_KINDS), "first_step",
                     (json_int_t)(timeline->first_step & INT64_MAX), "first_position",
                     timeline->first_position);
}

static void add_to_failure(json_t *failure, const struct result *result, const struct finding *finding) {
    AUTO_FREE char *command = finding->replay ? replay_command(finding) : NULL;
    json_t *excerpts = json_array(),
           *timeline = finding->timeline ? timeline_to_json(finding->timeline) : json_null();
    for (const struct excerpt *at = finding->excerpts; at < finding->excerpts + finding->excerpt_count; at++)
        json_array_append_new(
            excerpts, json_pack("{so si so}", "file", json_text(at->file), "first", at->first_line, "lines",
                                names_to_json((const char *const *)at->lines.items, at->lines.count)));
    for (size_t i = 0; i < finding->story_count; i++)
        json_object_set_new(json_array_get(json_object_get(failure, "story"), i), "position",
                            json_integer((json_int_t)finding->story[i].moment - 1));
    json_object_update_new(failure,
                           json_pack("{so so so so so}", "command", json_text(command), "script_text",
                                     json_text(finding->script_text), "excerpts", excerpts, "timeline",
                                     timeline, "timeline_note", json_text(timeline_note(result, finding))));
}

static char *page_data(const struct result *result) {
    json_t *document = result_to_json(result);
    AUTO_FREE char *gaps = describe_incompleteness(result);
    json_object_update_new(document, json_pack("{ss so}", "version", GS_VERSION, "gaps", json_text(gaps)));
    for (size_t i = 0; i < result->target_count; i++) {
        const struct target_result *target = &result->targets[i];
        json_t *object = json_array_get(json_object_get(document, "targets"), i);
        json_object_set_new(object, "as_expected", json_boolean(target_as_expected(target, result->strict)));
        for (size_t j = 0; j < target->finding_count; j++)
            add_to_failure(json_array_get(json_object_get(object, "failures"), j), result,
                           &target->findings[j]);
    }
    AUTO_FREE char *text = json_dumps(document, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
    json_decref(document);
    return escape_markup(text, IN_ELEMENT);
}

char *render_html(const struct result *result) {
    AUTO_FREE char *data = page_data(result);
    const char *const parts[][2] = {
        {"/*STYLE*/", page_style}, {"<!--DATA-->", data}, {"/*SCRIPT*/", page_script}};
    const char *rest = page_markup;
    char *page = NULL;
    for (size_t i = 0; i < LENGTH(parts); i++) {
        const char *slot = strstr(rest, parts[i][0]);
        if (!slot)
            die(EXIT_CANNOT_TEST, "this build's page.html lacks %s", parts[i][0]);
        extend(&page, "%.*s%s", (int)(slot - rest), rest, parts[i][1]);
        rest = slot + strlen(parts[i][0]);
    }
    extend(&page, "%s", rest);
    return page;
}

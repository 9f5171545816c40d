#include "protocol/names.h"
#include "verdict/replay.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_ATTEMPTS 10000 /* so that a damaged file cannot ask for runs without end */
/* A file has the oldest format that can hold it, so that as many releases as possible can follow it. */
#define FIRST_FORMAT 1
#define FORMAT_WITH_STOPS 2      /* or with a harness's data */
#define FIRST_PROCESSOR "x86_64" /* on which a file that names none was made */

static const char *const finalize_rules[] = {"never", "always", "if-threads-remain"};
static const char *const argument_keys[GS_ACTION_COUNT] = {"to", "nanoseconds", "generation", "nanoseconds",
                                                           "step"};

/* Not every reader of JSON keeps all 64 bits of a number. */
static json_t *hexadecimal(uint64_t value) {
    return json_sprintf("%016lx", value);
}

static json_t *entry_to_json(const struct replay_entry *entry, const struct gs_plan *plan) {
    const struct gs_override *override = &entry->override;
    json_t *object = json_pack("{ss so ss sI sI sI so}", "do", gs_action_names[override->action], "thread",
                               json_text(entry->thread), "at", gs_event_names[override->event], "count",
                               (json_int_t) override->count, "site", (json_int_t) override->site, "step",
                               (json_int_t)entry->step, "where", json_text(entry->where));
    if (override->action == GS_STOP)
        json_object_update_new(object, stop_to_json(plan, override->argument));
    else
        json_object_set_new(object, argument_keys[override->action],
                            override->action == GS_SWITCH ? json_text(entry->next_thread)
                                                          : json_integer((json_int_t) override->argument));
    return object;
}

static json_t *input_to_json(const struct gs_input *input) {
    json_t *rules = json_array();
    for (uint32_t i = 0; i < input->count && i < GS_MAX_RULES; i++) {
        uint64_t rule;
        memcpy(&rule, &input->rules[i], sizeof rule);
        json_array_append_new(rules, hexadecimal(rule));
    }
    return rules;
}

static json_t *data_to_json(uint32_t number) {
    AUTO_FREE struct gs_data *data = allocate(sizeof *data);
    data_get(number, data);
    AUTO_FREE char *digits = allocate(2 * data->size + 1);
    for (size_t i = 0; i < data->size; i++)
        snprintf(digits + 2 * i, sizeof "ff", "%02x", data->bytes[i]);
    return json_string(digits);
}

bool replay_write(const char *path, const struct replay *replay, struct problem *problem) {
    const struct gs_settings *settings = &replay->settings;
    const struct gs_plan *plan = &replay->plan;
    int version = plan->data ? FORMAT_WITH_STOPS : FIRST_FORMAT;
    json_t *forced = json_array(), *checks = json_array();
    for (const struct replay_entry *entry = replay->entries; entry < replay->entries + replay->entry_count;
         entry++) {
        json_array_append_new(entry->override.action == GS_CHECK ? checks : forced,
                              entry_to_json(entry, plan));
        version = entry->override.action == GS_STOP ? FORMAT_WITH_STOPS : version;
    }
    json_t *world = json_pack("{so sI si sI sb sb sb}", "entropy", hexadecimal(settings->entropy), "epoch",
                              (json_int_t)settings->epoch, "cpus", settings->cpus, "max_stall",
                              (json_int_t)settings->max_stall, "chaos", settings->chaos, "real_time",
                              settings->real_time, "no_follow", settings->no_follow);
    json_object_set_new(world, "late_snapshot", json_boolean(settings->late));
    json_object_set_new(world, "step_cost", json_integer((json_int_t)settings->step_cost));
    json_object_update_new(world,
                           json_pack("{sI si sb sb}", "reading_cost", (json_int_t)settings->reading_cost,
                                     "revision", settings->revision, "real_entropy", settings->real_entropy,
                                     "patient", settings->patient));
    json_object_set_new(world, "processor", json_string(GS_PROCESSOR));
    json_object_set_new(world, "no_fork", json_boolean(settings->cold));
    json_t *run =
        json_pack("{so so ss sb ss sI si sf sf}", "entropy", hexadecimal(plan->entropy), "seed",
                  hexadecimal(plan->seed), "strategy", gs_strategy_names[plan->strategy], "withhold",
                  plan->withhold, "finalize", finalize_rules[plan->finalize % LENGTH(finalize_rules)],
                  "watched_free", (json_int_t)plan->watched_free, "attempts", replay->attempts, "timeout",
                  replay->limits.timeout, "max_memory", replay->limits.memory);
    if (plan->input.count)
        json_object_set_new(run, "fuzz_input", input_to_json(&plan->input));
    if (plan->data)
        json_object_set_new(run, "fuzz_data", data_to_json(plan->data));
    json_t *document = json_pack(
        "{si ss so so so so so so so so so}", "format", version, "type", "gilstress-replay", "signature",
        json_text(replay->signature), "fingerprint", json_text(replay->fingerprint), "summary",
        json_text(replay->summary), "python", json_text(replay->python_version), "target",
        spec_to_json(&replay->spec), "world", world, "run", run, "overrides", forced, "checks", checks);
    bool written = write_json_file(path, document, problem);
    json_decref(document);
    return written;
}

static bool read_entry(json_t *object, struct replay *replay) {
    const char *action_name, *thread, *event_name;
    json_int_t count, site, step;
    if (json_unpack(object, "{ss ss ss sI sI sI}", "do", &action_name, "thread", &thread, "at", &event_name,
                    "count", &count, "site", &site, "step", &step) != 0)
        return false;
    int action = gs_name_index(gs_action_names, GS_ACTION_COUNT, action_name);
    int event = gs_name_index(gs_event_names, GS_EV_COUNT, event_name);
    const json_t *argument = action < 0 ? NULL : json_object_get(object, argument_keys[action]);
    const char *next = json_string_value(argument);
    if (event < 0 || count < 1 || (action == GS_SWITCH ? !next : !json_is_integer(argument)))
        return false;
    uint64_t value = next ? gs_thread_id(next) : (uint64_t)json_integer_value(argument);
    if (action == GS_STOP && !stop_from_json(object, &replay->plan, &value))
        return false;
    *APPEND(replay->entries, replay->entry_count) =
        (struct replay_entry){{gs_thread_id(thread), event, action, count, value, site, 0, 0},
                              copy_text(thread),
                              copy_text(next),
                              step,
                              copy_text(json_string_value(json_object_get(object, "where")))};
    return true;
}

static bool read_entries(json_t *array, struct replay *replay) {
    size_t index;
    json_t *object;
    /* The first release wrote checks even when the overrides had filled the runtime's table. */
    json_array_foreach (array, index, object)
        if (replay->entry_count < GS_MAX_OVERRIDES && !read_entry(object, replay))
            return false;
    return json_is_array(array);
}

static bool read_world(json_t *object, struct gs_settings *settings) {
    const char *entropy;
    json_int_t epoch, max_stall;
    int cpus, chaos, real_time, no_follow;
    if (json_unpack(object, "{ss sI si sI sb sb sb}", "entropy", &entropy, "epoch", &epoch, "cpus", &cpus,
                    "max_stall", &max_stall, "chaos", &chaos, "real_time", &real_time, "no_follow",
                    &no_follow) != 0)
        return false;
    *settings = (struct gs_settings){
        .entropy = strtoull(entropy, NULL, 16),
        .epoch = epoch,
        .max_stall = max_stall,
        .step_cost = (uint32_t)json_integer_value(json_object_get(object, "step_cost")),
        .reading_cost = (uint32_t)json_integer_value(json_object_get(object, "reading_cost")),
        .revision = json_integer_value(json_object_get(object, "revision")),
        .real_entropy = json_is_true(json_object_get(object, "real_entropy")),
        .cold = json_is_true(json_object_get(object, "no_fork")),
        .patient = json_is_true(json_object_get(object, "patient")),
        .cpus = cpus,
        .late = json_is_true(json_object_get(object, "late_snapshot")),
        .chaos = chaos,
        .real_time = real_time,
        .no_follow = no_follow};
    settings->revision += !settings->revision;
    return cpus >= 1 && cpus <= MOST_CPUS && epoch > 0 && max_stall >= 0;
}

static bool read_input(const json_t *array, struct gs_input *input) {
    struct strings rules = {0};
    bool read = strings_from_json(array, &rules) && rules.count <= GS_MAX_RULES;
    for (; read && input->count < rules.count; input->count++) {
        uint64_t rule = strtoull(rules.items[input->count], NULL, 16);
        memcpy(&input->rules[input->count], &rule, sizeof rule);
    }
    strings_free(&rules);
    return read;
}

static bool read_data(const json_t *string, uint32_t *number) {
    const char *digits = json_string_value(string);
    size_t length = json_string_length(string);
    if (!digits || length % 2 || length / 2 > GS_MAX_DATA || strspn(digits, "0123456789abcdef") != length)
        return !string;
    AUTO_FREE struct gs_data *data = allocate(sizeof *data);
    for (; *digits; digits += 2)
        data->bytes[data->size++] = strtoul((char[]){digits[0], digits[1], 0}, NULL, 16);
    *number = data_put(0, data);
    return true;
}

static bool read_run(json_t *object, struct replay *replay) {
    const char *entropy, *seed, *strategy_name, *finalize_name;
    json_int_t watched_free;
    int withhold, attempts;
    if (json_unpack(object, "{ss ss ss sb ss sI si sF sF}", "entropy", &entropy, "seed", &seed, "strategy",
                    &strategy_name, "withhold", &withhold, "finalize", &finalize_name, "watched_free",
                    &watched_free, "attempts", &attempts, "timeout", &replay->limits.timeout, "max_memory",
                    &replay->limits.memory) != 0)
        return false;
    int strategy = gs_name_index(gs_strategy_names, GS_STRATEGY_COUNT, strategy_name);
    int finalize = gs_name_index(finalize_rules, LENGTH(finalize_rules), finalize_name);
    replay->plan = (struct gs_plan){.seed = strtoull(seed, NULL, 16),
                                    .entropy = strtoull(entropy, NULL, 16),
                                    .strategy = strategy,
                                    .watched_free = watched_free,
                                    .withhold = withhold,
                                    .finalize = finalize};
    replay->attempts = attempts;
    return strategy >= 0 && finalize >= 0 && attempts >= 1 && attempts <= MOST_ATTEMPTS &&
           replay->limits.timeout > 0 && replay->limits.memory > 0 &&
           read_data(json_object_get(object, "fuzz_data"), &replay->plan.data) &&
           read_input(json_object_get(object, "fuzz_input"), &replay->plan.input);
}

/* A null environment means that of the supervisor which reads the file. */
static bool read_target(json_t *object, struct spec *spec) {
    if (json_is_null(json_object_get(object, "environment"))) {
        struct strings variables = recorded_variables();
        json_object_set_new(object, "environment", json_from_strings(&variables));
        strings_free(&variables);
    }
    return spec_from_json(object, spec);
}

static bool read_document(const char *path, json_t *document, struct replay *replay,
                          struct problem *problem) {
    const char *type = json_string_value(json_object_get(document, "type"));
    json_int_t version = json_integer_value(json_object_get(document, "format"));
    if (!type || strcmp(type, "gilstress-replay") != 0 || version < 1)
        return refuse(problem, EXIT_USAGE, "%s is not a gilstress replay file", path);
    if (version > REPLAY_FORMAT)
        return refuse(problem, EXIT_USAGE,
                      "%s is a replay of format %lld, and this gilstress knows formats up to %d; "
                      "a newer one wrote it",
                      path, version, REPLAY_FORMAT);
    if (json_integer_value(json_object_get(json_object_get(document, "world"), "revision")) > GS_REVISION)
        return refuse(
            problem, EXIT_USAGE,
            "%s was made under scheduling rules that this gilstress does not know; a newer one wrote it",
            path);
    replay->signature = copy_text(json_string_value(json_object_get(document, "signature")));
    replay->fingerprint = copy_text(json_string_value(json_object_get(document, "fingerprint")));
    replay->summary = copy_text(json_string_value(json_object_get(document, "summary")));
    replay->python_version = copy_text(json_string_value(json_object_get(document, "python")));
    const char *processor =
        json_string_value(json_object_get(json_object_get(document, "world"), "processor"));
    processor = processor ? processor : FIRST_PROCESSOR;
    replay->other_processor = strcmp(processor, GS_PROCESSOR) != 0 ? printable(processor) : NULL;
    if (json_array_size(json_object_get(document, "overrides")) > GS_MAX_OVERRIDES)
        return refuse(problem, EXIT_USAGE, "the replay file %s has too many overrides: the limit is %d", path,
                      GS_MAX_OVERRIDES);
    const char *broken = !replay->signature                                                   ? "signature"
                         : !read_target(json_object_get(document, "target"), &replay->spec)   ? "target"
                         : !read_world(json_object_get(document, "world"), &replay->settings) ? "world"
                         : !read_run(json_object_get(document, "run"), replay)                ? "run"
                         : !read_entries(json_object_get(document, "overrides"), replay)      ? "overrides"
                         : !read_entries(json_object_get(document, "checks"), replay)         ? "checks"
                                                                                              : NULL;
    return !broken || refuse(problem, EXIT_USAGE,
                             "the replay file %s is damaged: its \"%s\" is missing or wrong", path, broken);
}

bool replay_read(const char *path, struct replay *replay, struct problem *problem) {
    *replay = (struct replay){0};
    json_t *document = read_json_file(path, "replay file", problem);
    bool read = document && read_document(path, document, replay, problem);
    json_decref(document);
    return read;
}

void replay_free(struct replay *replay) {
    for (size_t i = 0; i < replay->entry_count; i++) {
        free(replay->entries[i].thread);
        free(replay->entries[i].next_thread);
        free(replay->entries[i].where);
    }
    free(replay->entries);
    free(replay->signature);
    free(replay->fingerprint);
    free(replay->summary);
    free(replay->python_version);
    free(replay->other_processor);
    spec_free(&replay->spec);
    *replay = (struct replay){0};
}

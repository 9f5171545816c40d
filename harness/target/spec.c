#include "protocol/names.h"
#include "target/target.h"

#include <stdlib.h>

const char *const target_kind_names[] = {"scenario", "script", "module", "program", "imports"};
const char *const snapshot_names[] = {"auto", "manual", "none"};
const char *const finalize_names[] = {"auto", "always", "never"};

struct spec spec_copy(const struct spec *spec) {
    struct spec copy = {.kind = spec->kind,
                        .variant = copy_text(spec->variant),
                        .python = copy_text(spec->python),
                        .directory = copy_text(spec->directory),
                        .device = copy_text(spec->device),
                        .threads = spec->threads,
                        .native_threads = spec->native_threads,
                        .snapshot = spec->snapshot};
    strings_add_all(&copy.words, &spec->words);
    strings_add_all(&copy.order, &spec->order);
    strings_add_all(&copy.preload, &spec->preload);
    strings_add_all(&copy.variables, &spec->variables);
    return copy;
}

void spec_free(struct spec *spec) {
    free(spec->variant);
    free(spec->python);
    free(spec->directory);
    free(spec->device);
    strings_free(&spec->words);
    strings_free(&spec->order);
    strings_free(&spec->preload);
    strings_free(&spec->variables);
    *spec = (struct spec){0};
}

json_t *spec_to_json(const struct spec *spec) {
    return json_pack("{ss so so so so so si si ss so so so}", "kind", target_kind_names[spec->kind], "words",
                     json_from_strings(&spec->words), "variant", json_text(spec->variant), "python",
                     json_text(spec->python), "directory", json_text(spec->directory), "device",
                     json_text(spec->device), "threads", spec->threads, "native_threads",
                     spec->native_threads, "snapshot", snapshot_names[spec->snapshot], "preload",
                     json_from_strings(&spec->preload), "environment", json_from_strings(&spec->variables),
                     "order", json_from_strings(&spec->order));
}

static char *optional_text(const json_t *object, const char *key) {
    return copy_text(json_string_value(json_object_get(object, key)));
}

bool spec_from_json(json_t *object, struct spec *spec) {
    const char *kind_name, *snapshot_name;
    json_t *words, *preload, *variables;
    if (json_unpack(object, "{ss so si si ss so so}", "kind", &kind_name, "words", &words, "threads",
                    &spec->threads, "native_threads", &spec->native_threads, "snapshot", &snapshot_name,
                    "preload", &preload, "environment", &variables) != 0)
        return false;
    int kind = gs_name_index(target_kind_names, TARGET_KINDS, kind_name);
    int snapshot = gs_name_index(snapshot_names, SNAPSHOT_CHOICES, snapshot_name);
    spec->kind = kind;
    spec->snapshot = snapshot;
    spec->variant = optional_text(object, "variant");
    spec->python = optional_text(object, "python");
    spec->directory = optional_text(object, "directory");
    spec->device = optional_text(object, "device");
    return kind >= 0 && snapshot >= 0 && strings_from_json(words, &spec->words) && spec->words.count &&
           strings_from_json(preload, &spec->preload) && strings_from_json(variables, &spec->variables) &&
           strings_from_json(json_object_get(object, "order"), &spec->order) &&
           spec->threads <= MOST_SCENARIO_THREADS && spec->native_threads <= MOST_SCENARIO_THREADS;
}

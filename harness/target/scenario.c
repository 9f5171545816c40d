/* Turns a variant into a command line. */
#include "target/scenario.h"

#include "protocol/names.h"

#include <stdlib.h>

static void add_variables(struct target *target, const json_t *variant, const char *out) {
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(variant, "environment"), name, value) {
        AUTO_FREE char *entry = format("%s=%s", name, json_string_value(value));
        set_variable(&target->environment, entry);
    }
    /* pocl would keep its kernels in the user's home. */
    AUTO_FREE char *folder = absolute_path(out), *cache = format("POCL_CACHE_DIR=%s/cache/pocl", folder);
    if (json_is_true(json_object_get(variant, "opencl")) && !get_variable(&target->environment, cache))
        set_variable(&target->environment, cache);
}

/* What scenario.py needs, as one argument. */
static char *describe(const struct scenario *scenario, json_t *variant, const struct spec *spec,
                      const char *build_folder) {
    json_t *description = json_copy(variant);
    json_object_set_new(description, "folder", json_text(scenario->folder));
    json_object_set_new(description, "build_dir", json_text(build_folder));
    json_object_set_new(description, "device", json_text(spec->device ? spec->device : "0:0"));
    if (spec->threads >= 0)
        json_object_set_new(description, "threads", json_integer(spec->threads));
    if (spec->native_threads >= 0)
        json_object_set_new(description, "native_threads", json_integer(spec->native_threads));
    char *text = json_dumps(description, JSON_COMPACT | JSON_ENSURE_ASCII);
    json_decref(description);
    return text;
}

static bool prepare_variant(struct target *target, const struct scenario *scenario, json_t *variant,
                            const char *out, struct problem *problem) {
    const struct spec *spec = &target->spec;
    int finalize = gs_name_index(finalize_names, FINALIZE_UNSTATED, variant_text(variant, "finalize"));
    free(target->name);
    target->name = copy_text(scenario->name);
    target->expect = gs_name_index(expectation_names, EXPECT_UNSTATED, variant_text(variant, "expect"));
    target->runs = json_integer_value(json_object_get(variant, "runs"));
    target->finalize = finalize < 0 ? FINALIZE_AUTO : (enum finalize_choice)finalize;

    AUTO_FREE char *build_folder = build_folder_of(scenario, variant, spec->python, out);
    if (!scenario_build(scenario, variant, spec->python, build_folder, problem))
        return false;
    const char *own_python = variant_text(variant, "python");
    AUTO_FREE char *python = own_python ? format("%s/%s", build_folder, own_python) : copy_text(spec->python);
    add_variables(target, variant, out);
    strings_from_json(json_object_get(variant, "imports"), &target->imports);
    strings_add(&target->import_path, "%s", build_folder);
    strings_add(&target->import_path, "%s", scenario->folder);
    if (target->imports.count)
        return imports_prepare(target, python, problem);
    AUTO_FREE char *description = describe(scenario, variant, spec, build_folder);
    add_runner(&target->arguments, python, "scenario");
    strings_add(&target->arguments, "%s", description);
    return true;
}

bool scenario_prepare(struct target *target, const char *out, struct problem *problem) {
    struct scenario scenario;
    json_t *variant = scenario_load(target->spec.words.items[0], &scenario, problem)
                          ? scenario_variant(&scenario, target->spec.variant, problem)
                          : NULL;
    bool prepared = variant && prepare_variant(target, &scenario, variant, out, problem);
    scenario_free(&scenario);
    return prepared;
}

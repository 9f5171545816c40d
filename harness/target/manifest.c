/* Reads and checks scenario.json. */
#include "protocol/names.h"
#include "target/scenario.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

static bool is_text(const json_t *value) {
    return json_is_string(value);
}

static bool is_flag(const json_t *value) {
    return json_is_boolean(value);
}

static bool is_object(const json_t *value) {
    return json_is_object(value);
}

static bool is_count(const json_t *value) {
    return json_integer_value(value) > 0;
}

static bool is_thread_count(const json_t *value) {
    return json_is_integer(value) && json_integer_value(value) >= 0 &&
           json_integer_value(value) <= MOST_SCENARIO_THREADS;
}

static bool is_made_of(const char *text, const char *extra) {
    AUTO_FREE char *allowed =
        format("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%s", extra);
    return text && *text && !strchr(extra, *text) && !text[strspn(text, allowed)];
}

static bool is_name(const json_t *value) {
    return is_made_of(json_string_value(value), "-_.+");
}

static bool is_list_of(const json_t *value, bool (*is_item)(const json_t *)) {
    size_t index;
    const json_t *item;
    json_array_foreach (value, index, item)
        if (!is_item(item))
            return false;
    return json_is_array(value);
}

static bool is_text_list(const json_t *value) {
    return is_list_of(value, is_text);
}

static bool is_name_list(const json_t *value) {
    return is_list_of(value, is_name);
}

static bool is_text_map(const json_t *value) {
    const char *key;
    const json_t *item;
    json_object_foreach ((json_t *)value, key, item)
        if (!is_text(item))
            return false;
    return json_is_object(value);
}

static bool is_expectation(const json_t *value) {
    return gs_name_index(expectation_names, EXPECT_UNSTATED, json_string_value(value)) >= 0;
}

static bool is_finalize_choice(const json_t *value) {
    return gs_name_index(finalize_names, FINALIZE_UNSTATED, json_string_value(value)) >= 0;
}

static const struct setting {
    const char *key;
    bool (*is_valid)(const json_t *value);
    const char *wanted;
} settings[] = {
    {"name", is_name, "a name of letters, digits and -_.+"},
    {"summary", is_text, "a string"},
    {"expect", is_expectation, "\"failure\", \"clean\" or \"any\""},
    {"driver", is_text, "a file name"},
    {"runs", is_count, "a number above 0"},
    {"threads", is_thread_count, "a number from 0 to 1024"},
    {"native_threads", is_thread_count, "a number from 0 to 1024"},
    {"finalize", is_finalize_choice, "\"always\", \"auto\" or \"never\""},
    {"packages", is_name_list, "a list of Debian package names"},
    {"opencl", is_flag, "true or false"},
    {"build", is_text_list, "a command, as a list of strings"},
    {"python", is_text, "a path in the build folder"},
    {"environment", is_text_map, "an object of strings"},
    {"params", is_object, "an object"},
    {"imports", is_text_list, "a list of module names"},
    {"optional", is_flag, "true or false"},
};

const char *variant_text(const json_t *variant, const char *key) {
    return json_string_value(json_object_get(variant, key));
}

static bool check_settings(const char *path, json_t *object, struct problem *problem) {
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        const struct setting *setting = settings;
        while (setting < settings + LENGTH(settings) && strcmp(setting->key, key) != 0)
            setting++;
        if (setting == settings + LENGTH(settings))
            return refuse(problem, EXIT_USAGE, "%s: there is no setting \"%s\"", path, key);
        if (!setting->is_valid(value))
            return refuse(problem, EXIT_USAGE, "%s: \"%s\" must be %s", path, key, setting->wanted);
    }
    return true;
}

static bool add_variant(struct scenario *scenario, const char *path, json_t *own, struct problem *problem) {
    const char *name = variant_text(own, "name");
    struct problem absent = {0};
    bool repeated = name && scenario_variant(scenario, name, &absent);
    free(absent.message);
    if (!name || repeated)
        return refuse(problem, EXIT_USAGE, "%s: each of \"variants\" must have a \"name\" of its own", path);
    json_t *variant = json_pack("{ss ss}", "expect", "clean", "driver", "driver.py");
    json_array_append_new(scenario->variants, variant);
    json_object_update(variant, scenario->manifest);
    json_object_del(variant, "format");
    json_object_del(variant, "variants");
    json_object_update(variant, own);
    if (!check_settings(path, variant, problem))
        return false;
    AUTO_FREE char *driver = format("%s/%s", scenario->folder, variant_text(variant, "driver"));
    return json_array_size(json_object_get(variant, "imports")) || is_file(driver) ||
           refuse(problem, EXIT_USAGE, "%s: the driver %s does not exist", path, driver);
}

static bool read_manifest(struct scenario *scenario, struct problem *problem) {
    AUTO_FREE char *path = format("%s/scenario.json", scenario->folder);
    if (!(scenario->manifest = read_json_file(path, "scenario manifest", problem)))
        return false;
    json_t *variants = json_object_get(scenario->manifest, "variants"), *variant;
    if (json_integer_value(json_object_get(scenario->manifest, "format")) != MANIFEST_FORMAT)
        return refuse(problem, EXIT_USAGE,
                      "%s: \"format\" must be the whole number %d, the only one that this gilstress knows",
                      path, MANIFEST_FORMAT);
    if (!json_array_size(variants))
        return refuse(problem, EXIT_USAGE, "%s: \"variants\" must be a list of at least one", path);
    scenario->summary = variant_text(scenario->manifest, "summary");
    size_t index;
    json_array_foreach (variants, index, variant)
        if (!add_variant(scenario, path, variant, problem))
            return false;
    return true;
}

struct strings built_in_scenarios(void) {
    struct strings names = {0};
    AUTO_FREE char *root = resource_path("scenarios");
    DIR *folder = opendir(root);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        AUTO_FREE char *manifest = format("%s/%s/scenario.json", root, entry->d_name);
        if (is_file(manifest))
            strings_add(&names, "%s", entry->d_name);
    }
    if (folder)
        closedir(folder);
    strings_sort(&names);
    return names;
}

bool scenario_load(const char *name, struct scenario *scenario, struct problem *problem) {
    struct strings names = built_in_scenarios();
    AUTO_FREE char *known = strings_join(&names, ", "), *root = resource_path("scenarios");
    *scenario = (struct scenario){.built_in = strings_contain(&names, name), .variants = json_array()};
    strings_free(&names);
    AUTO_FREE char *folder = scenario->built_in ? format("%s/%s", root, name) : copy_text(name);
    if (!is_folder(folder) || !(scenario->folder = realpath(folder, NULL)))
        return refuse(problem, EXIT_USAGE, "%s is no folder and no built-in scenario; those are %s", name,
                      known);
    scenario->name = copy_text(base_name(scenario->folder));
    return read_manifest(scenario, problem);
}

json_t *scenario_variant(const struct scenario *scenario, const char *name, struct problem *problem) {
    AUTO_FREE char *known = copy_text("");
    size_t index;
    json_t *variant;
    json_array_foreach (scenario->variants, index, variant) {
        if (name && strcmp(variant_text(variant, "name"), name) == 0)
            return variant;
        extend(&known, "%s%s", index ? ", " : "", variant_text(variant, "name"));
    }
    refuse(problem, EXIT_USAGE, "%s has no variant %s; it has %s", scenario->name,
           name ? name : "without a name", known);
    return NULL;
}

void scenario_free(struct scenario *scenario) {
    free(scenario->name);
    free(scenario->folder);
    json_decref(scenario->manifest);
    json_decref(scenario->variants);
}

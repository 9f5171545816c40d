/* stress list: the scenarios, their variants, and what each still needs. */
#include "cli/cli.h"
#include "target/scenario.h"

#include <stdlib.h>

static json_t *list_variant(const struct scenario *scenario, const json_t *variant, const char *out) {
    struct strings missing = missing_packages(variant);
    AUTO_FREE char *folder = build_folder_of(scenario, variant, NULL, out),
                   *names = strings_join(&missing, " ");
    const char *name = variant_text(variant, "name"), *expect = variant_text(variant, "expect");
    const char *summary = variant_text(variant, "summary");
    bool built = is_built(scenario, variant, folder),
         optional = json_is_true(json_object_get(variant, "optional"));
    printf("  %-22s %-8s %s%s\n", name, expect, summary ? summary : "",
           optional ? " (only with --variant)" : "");
    if (missing.count || !built)
        printf("  %31s needs%s%s%s%s\n", "", missing.count ? " the packages " : "", names,
               missing.count && !built ? ", and" : "", built ? "" : " a build, which its first use makes");
    json_t *entry =
        json_pack("{ss ss so sb sb so}", "name", name, "expect", expect, "summary", json_text(summary),
                  "optional", optional, "built", built, "missing_packages", json_from_strings(&missing));
    strings_free(&missing);
    return entry;
}

enum exit_status list_command_main(struct options *options) {
    struct strings names = built_in_scenarios();
    json_t *scenarios = json_array();
    strings_add_all(&names, &options->spec.words);
    for (size_t i = 0; i < names.count; i++) {
        struct problem problem = {0};
        struct scenario scenario;
        if (!scenario_load(names.items[i], &scenario, &problem))
            die(problem.status, "%s", problem.message);
        printf("%s%s  %s\n", i ? "\n" : "", scenario.name, scenario.summary ? scenario.summary : "");
        json_t *variants = json_array(), *variant;
        size_t index;
        json_array_foreach (scenario.variants, index, variant)
            json_array_append_new(variants, list_variant(&scenario, variant, options->search.out));
        json_array_append_new(scenarios, json_pack("{so so so}", "name", json_text(scenario.name), "summary",
                                                   json_text(scenario.summary), "variants", variants));
        scenario_free(&scenario);
    }
    strings_free(&names);
    write_json_if_asked(options, json_pack("{si so}", "format", 1, "scenarios", scenarios));
    return EXIT_AS_EXPECTED;
}

/* Scenarios: a folder with a manifest, a driver and native sources. docs/scenarios.md has the format. */
#ifndef GS_TARGET_SCENARIO_H
#define GS_TARGET_SCENARIO_H

#include "target/target.h"

#define MANIFEST_FORMAT 1

struct scenario {
    char *name, *folder;
    bool built_in;
    const char *summary;
    json_t *manifest;
    json_t *variants; /* each with the manifest's own settings filled in, and all of them checked */
};

/* manifest.c */
/* `name` is a built-in scenario's, or a folder. Free the scenario even if this fails. */
bool scenario_load(const char *name, struct scenario *scenario, struct problem *problem);
void scenario_free(struct scenario *scenario);
struct strings built_in_scenarios(void);
json_t *scenario_variant(const struct scenario *scenario, const char *name, struct problem *problem);
/* A variant's setting, or NULL. */
const char *variant_text(const json_t *variant, const char *key);

/* scenario_build.c */
struct strings missing_packages(const json_t *variant);
char *build_folder_of(const struct scenario *scenario, const json_t *variant, const char *python,
                      const char *out);
bool is_built(const struct scenario *scenario, const json_t *variant, const char *build_folder);
/* Installs the variant's packages and builds it, unless that is done. */
bool scenario_build(const struct scenario *scenario, const json_t *variant, const char *python,
                    const char *build_folder, struct problem *problem);

/* scenario.c: fills in a target whose spec names a scenario and a variant. */
bool scenario_prepare(struct target *target, const char *out, struct problem *problem);

#endif

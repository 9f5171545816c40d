/* What the two halves of the audit command share. docs/audit.md describes it for users. */
#ifndef GS_CLI_AUDIT_H
#define GS_CLI_AUDIT_H

#include "cli/cli.h"

struct audit {
    const struct options *options;
    struct search search; /* for one script */
    struct result result;
    char *folder;  /* for the scripts of findings */
    char *scratch; /* where the module's code runs; replay files name it, so it stays */
    char *work;    /* for all that is not kept */
};

static inline const char *text_of(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

/* audit.c */
struct target_result *add_type(struct audit *audit, const char *name);
void empty_scratch(const struct audit *audit);
/* Libraries fill caches, and Python writes bytecode, in places that are not ours. */
void keep_files_inside(const struct audit *audit, struct target *target);
/* Runs a mode of the package once, with its children uncontrolled. Takes over `arguments`. Returns whether it
 * exited with 0. */
bool run_mode(const struct audit *audit, const char *mode, struct strings arguments, char *directory,
              struct problem *problem);

/* audit_types.c: adds each of the group's types to the result. */
void test_group(struct audit *audit, const json_t *group);

#endif

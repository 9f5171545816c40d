/* Tests the types of a module with no test written. docs/audit.md describes it for users. */
#ifndef GS_AUDIT_AUDIT_H
#define GS_AUDIT_AUDIT_H

#include "search/campaign.h"

struct audit {
    const struct spec *spec; /* its words are the modules */
    struct search search;    /* for one script */
    const char *factory;     /* or NULL */
    bool strict;
    struct result result;
    /* The caller starts each entry of the result, and shows it if it has failed. */
    const void *caller;
    struct target_result *(*begin_entry)(struct result *result, const void *caller, const char *name);
    void (*show_entry)(const struct result *result, const struct target_result *entry);
    /* Sees each campaign's result before the audit draws conclusions from it. */
    void (*review)(struct target_result *tried);

    /* run_audit() sets these. */
    char *folder;  /* for the scripts of findings */
    char *scratch; /* where the module's code runs; replay files name it, so it stays */
    char *work;    /* for all that is not kept */
};

/* Fills the result, and prints its table. */
void run_audit(struct audit *audit);

/* The rest is private to this folder. */
static inline const char *text_of(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

/* audit.c */
struct target_result *add_type(struct audit *audit, const char *name);
void empty_scratch(const struct audit *audit);
/* Keeps libraries from filling caches, and Python from writing bytecode, outside the output folder. */
void keep_files_inside(const struct audit *audit, struct target *target);
/* Runs a mode of the package once, with its children uncontrolled. Takes over `arguments`. Returns whether it
 * exited with 0. */
bool run_mode(const struct audit *audit, const char *mode, struct strings arguments, char *directory,
              struct problem *problem);

/* types.c: adds each of the group's types to the result. */
void test_group(struct audit *audit, const json_t *group);

#endif

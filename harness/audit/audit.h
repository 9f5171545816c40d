/* Tests the types of a module with no test written. docs/audit.md describes it for users. */
#ifndef GS_AUDIT_AUDIT_H
#define GS_AUDIT_AUDIT_H

#include "search/campaign.h"

struct audit {
    const struct spec *spec;                   /* its words are the modules */
    struct search search;                      /* for one script */
    const char *factory, *calls_from, *corpus; /* or NULL */
    bool strict;
    struct result result;
    /* The caller starts each entry of the result, and shows it if it has failed. */
    const void *caller;
    struct target_result *(*begin_entry)(struct result *result, const void *caller, const char *name);
    void (*show_entry)(const struct result *result, const struct target_result *entry);
    /* Sees each campaign's result before the audit draws conclusions from it. */
    void (*review)(struct target_result *tried);

    /* run_audit() sets these. */
    bool is_timed;             /* The user gave --time. */
    struct search team_search; /* for one script with teams of methods; its seconds are those of a type */
    uint64_t team_runs;        /* for all such scripts of a type, tries included; 0: no limit */
    unsigned most_failures;    /* of a type's teams */
    char *folder;              /* for the scripts of findings */
    char *scratch;             /* where the module's code runs; replay files name it, so it stays */
    char *work;                /* for all that is not kept */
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
/* Keeps libraries' caches and Python's bytecode inside the output folder, and has each run confined to it. */
void keep_files_inside(const struct audit *audit, struct target *target);
/* Runs a mode of the package once, with its children uncontrolled. Takes over `arguments`. Returns whether it
 * exited with 0. */
bool run_mode(const struct audit *audit, const char *mode, struct strings arguments, char *directory,
              struct problem *problem);

/* scripts.c */
char *write_script(const char *folder, const char *name, const char *text);
/* A campaign on one round of a script. libFuzzer drives it if it has a corpus. */
struct target_result test_script(const struct audit *audit, const char *name, const char *path,
                                 struct search search, const char *corpus);
/* For a script whose failure only says that a closer look is needed. */
struct target_result screen(const struct audit *audit, const char *name, const char *text,
                            struct search search, const char *corpus);
void take_counts(struct target_result *entry, const struct target_result *tried);
/* An exception is not a fault: it only shows that the type does not support what was tried. */
bool is_a_fault(const struct finding *finding);
/* The command that runs the script without us. `option` may be NULL. */
char *plain_command(const struct audit *audit, const char *script, const char *option);
void remove_files(const struct finding *finding);

/* teams.c: has several threads use the type's methods, or the module's functions, at once. */
void test_teams(const struct audit *audit, const json_t *sharing, struct target_result *entry);

/* types.c: adds each of the group's types to the result. */
void test_group(struct audit *audit, const json_t *group);

#endif

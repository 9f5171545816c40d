/* What is tested. A spec is what the user asked for, and is kept in replay files; a target is the command
 * line that this installation makes of it. */
#ifndef GS_TARGET_TARGET_H
#define GS_TARGET_TARGET_H

#include "common/files.h"
#include "protocol/schedule.h"

#define MOST_SCENARIO_THREADS 1024 /* of each kind */

enum target_kind {
    TARGET_SCENARIO,
    TARGET_SCRIPT,
    TARGET_MODULE,
    TARGET_PROGRAM,
    TARGET_IMPORTS,
    TARGET_KINDS
};
enum snapshot_choice { SNAPSHOT_AUTO, SNAPSHOT_MANUAL, SNAPSHOT_NONE, SNAPSHOT_CHOICES };
enum finalize_choice { FINALIZE_AUTO, FINALIZE_ALWAYS, FINALIZE_NEVER, FINALIZE_UNSTATED };
extern const char *const target_kind_names[TARGET_KINDS];
extern const char *const snapshot_names[SNAPSHOT_CHOICES];
extern const char *const finalize_names[FINALIZE_UNSTATED];

struct spec {
    enum target_kind kind;
    struct strings words; /* the scenario, script, module or program, and its arguments */
    char *variant;
    char *python;                /* NULL: the embedded interpreter */
    char *directory;             /* the working directory; NULL: ours */
    char *device;                /* "P:D", or NULL */
    int threads, native_threads; /* -1: the scenario's own */
    enum snapshot_choice snapshot;
    struct strings preload;
    struct strings order;     /* in a replay of a search over import orders, the one that failed */
    struct strings variables; /* NAME=VALUE, of those that is_recorded_variable() */
};

struct target {
    struct spec spec;
    char *name;
    enum expectation expect;
    uint64_t runs; /* its own budget, or 0 */
    enum finalize_choice finalize;
    struct strings arguments, environment;
    struct strings imports;     /* not empty: it is a search over the orders of these modules */
    struct strings import_path; /* where those are */
};

/* spec.c */
struct spec spec_copy(const struct spec *spec);
void spec_free(struct spec *spec);
json_t *spec_to_json(const struct spec *spec);
bool spec_from_json(json_t *object, struct spec *spec);

/* target.c. `out` is the output folder. Free the target even if this fails. */
bool target_prepare(const struct spec *spec, const char *out, struct target *target, struct problem *problem);
void target_free(struct target *target);
/* The interpreter of the active virtual or conda environment; else that of the environment into which pip
 * installed gilstress; else NULL. */
char *active_interpreter(void);
/* Whether gilstress-host, which embeds Python, is installed. A wheel lacks it, since it cannot link
 * libpython. */
bool has_host(void);
/* The path of the interpreter that the host embeds, or that stands in for the host. It is the system's if
 * there is one, since Debian's Python packages are built for that. */
const char *embedded_interpreter(void);
/* Starts a command line that runs `mode` of the gilstress package on `python`, which may be NULL. */
void add_runner(struct strings *arguments, const char *python, const char *mode);

/* imports.c: completes a target that has its `imports` and `import_path`. `python` may be NULL. */
bool imports_prepare(struct target *target, const char *python, struct problem *problem);

/* environment.c */
/* The variables of the supervisor's environment that can change a run and do not look like secrets. */
struct strings recorded_variables(void);
/* The program's environment: the supervisor's, with the spec's recorded variables replacing its own, and with
 * the defaults that the runtime needs. */
struct strings environment_for(const struct spec *spec);

#endif

/* The command line. docs/reference.md describes it for users. */
#ifndef GS_CLI_H
#define GS_CLI_H

#include "report/report.h"
#include "search/fuzz.h"

#define MOST_JOBS 256

struct options;

struct command {
    const char *name;
    enum exit_status (*run)(struct options *options);
    /* What the words after it are. A program's name ends the options, and the rest are its arguments. */
    enum { TAKES_PROGRAM, TAKES_MODULES, TAKES_FILES, TAKES_SCENARIOS } words;
    bool runs_programs;
};

struct options {
    const struct command *command; /* NULL: test a target */
    struct spec spec;              /* for a command, `words` are its arguments */
    struct search search;
    struct fuzz_settings fuzz;
    enum expectation expect;
    bool strict, debugger, search_near, replay_here;
    bool jobs_given, cpus_given;
    const char *json;
    const char *reports[MOST_REPORT_FORMATS]; /* the file for each of report_formats, or NULL */
    const char *factory, *calls_from;
};

/* main.c */
const struct command *find_command(const char *name);

/* options.c: does not return on wrong usage. */
void parse_options(int count, char **arguments, struct options *options);

/* test.c */
enum exit_status test_targets(struct options *options);
struct target_result *begin_target(struct result *result, const struct options *options,
                                   const struct target *target);
void end_target(const struct result *result, const struct target_result *target);
void show_campaign_progress(const struct target_result *so_far, const char *activity);
/* Writes the reports that were asked for, frees the result, and gives the exit status. */
enum exit_status finish_result(const struct options *options, struct result *result);

/* series.c */
enum exit_status series_command_main(struct options *options);

/* resources.c */
/* Chooses the number of jobs unless it was given. Does not return if a `ulimit` leaves no room for them. */
void fit_to_limits(struct options *options);
/* Where the program only ran into a `ulimit` or a full disk, says so in the place of a failure. */
void blame_limits(struct target_result *target);

/* overwriting.c */
/* These two tell common/inputs.h what the command line names, and what a target reads. */
void add_inputs(const struct options *options);
void add_inputs_of(const struct spec *spec);
/* Does not return if writing a report to `path` would destroy an input. */
void refuse_to_overwrite(const char *option, const char *path);

/* outputs.c: standard output. Once it is watched, a failed write to it makes our exit status 2. */
void watch_outputs(void);
/* Call it right after printing, while errno still tells why that failed. */
void flush_standard_output(void);

/* outputs.c: none of these returns if a file cannot be written. */
void check_writable(const char *option, const char *path, bool is_a_folder);
/* Before any command: checks the files that were asked for, and has the analysis keep what they need.
 * Call it again after adding inputs. */
void prepare_reports(const struct options *options);
void write_reports(const struct options *options, const struct result *result);
/* For a command whose result is no struct result. Takes over `document`. */
void write_json_if_asked(const struct options *options, json_t *document);

/* fuzz.c: what the fuzz command does with each target. */
void fuzz_target(const struct options *options, struct target *target, struct target_result *entry);

/* replay_place.c */
/* Chooses the folder and the interpreter. Returns what the user must know about the folder, or NULL. */
char *place_replay(struct spec *spec, const struct options *options);
/* Prints what is about to be run, and where. `remark` may be NULL. */
void announce_replay(const struct spec *spec, const char *remark);

/* shard.c */
void begin_shard(struct result *result, const struct options *options);
/* `so_far` stands for the last target of that result. */
void write_interim_result_if_due(const struct target_result *so_far);

enum exit_status imports_command_main(struct options *options);
enum exit_status merge_command_main(struct options *options);
enum exit_status fuzz_command_main(struct options *options);
enum exit_status replay_command_main(struct options *options);
enum exit_status audit_command_main(struct options *options);
enum exit_status list_command_main(struct options *options);
enum exit_status doctor_command_main(struct options *options);

#endif

/* The command line. docs/reference.md describes it for users. */
#ifndef GS_CLI_H
#define GS_CLI_H

#include "campaign/fuzz.h"
#include "report/report.h"

struct options;

struct command {
    const char *name;
    enum exit_status (*run)(struct options *options);
    bool takes_program; /* the first word after it ends the options, as a script's name does */
};

struct options {
    const struct command *command; /* NULL: test a target */
    struct spec spec;              /* for a command, `words` are its arguments */
    struct search search;
    struct fuzz_settings fuzz;
    enum expectation expect;
    bool strict, debugger, search_near;
    const char *json;
    const char *reports[MOST_REPORT_FORMATS]; /* the file for each of report_formats, or NULL */
    const char *factory;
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

/* outputs.c: none of these returns if a file cannot be written. */
void check_writable(const char *option, const char *path, bool is_a_folder);
/* Before any command: checks the files that were asked for, and has the analysis keep what they need. */
void prepare_reports(const struct options *options);
void write_reports(const struct options *options, const struct result *result);
/* For a command whose result is no struct result. Takes over `document`. */
void write_json_if_asked(const struct options *options, json_t *document);

/* fuzz.c: what the fuzz command does with each target. */
void fuzz_target(const struct options *options, struct target *target, struct target_result *entry);

/* shard.c */
void begin_shard(struct result *result, const struct options *options);
/* `so_far` stands for the last target of that result. */
void write_checkpoint_if_due(const struct target_result *so_far);

enum exit_status imports_command_main(struct options *options);
enum exit_status merge_command_main(struct options *options);
enum exit_status fuzz_command_main(struct options *options);
enum exit_status replay_command_main(struct options *options);
enum exit_status audit_command_main(struct options *options);
enum exit_status list_command_main(struct options *options);
enum exit_status doctor_command_main(struct options *options);

#endif

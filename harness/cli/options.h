/* Private to the files that read the command line. */
#ifndef GS_CLI_OPTIONS_H
#define GS_CLI_OPTIONS_H

#include "cli/cli.h"

#include <argp.h>

enum key {
    MODULE = 'm',
    SCENARIO = 256,
    VARIANT,
    RUNS,
    TIME,
    SEED,
    JOBS,
    SHARD,
    KEEP_GOING,
    PYTHON,
    MODE,
    EXPECT,
    STRATEGY,
    GC_THRESHOLD,
    THREADS,
    NATIVE_THREADS,
    DEVICE,
    MAX_STALL,
    EXCUSE_DELAYS,
    TIMEOUT,
    MAX_MEMORY,
    FINALIZE,
    PRELOAD,
    NO_SNAPSHOT,
    MANUAL_SNAPSHOT,
    REAL_TIME,
    NO_FOLLOW,
    IGNORE,
    STRICT,
    OUT,
    JSON,
    GDB,
    SEARCH,
    FACTORY,
    CALLS_FROM,
    CORPUS,
    NO_FEEDBACK,
    CPUS,
    HERE,
    NATIVE_RACES,
    FIRST_REPORT, /* and one more for each further line of report_formats; keep it last */
};

/* option_table.c */
/* Gives each option and word to `parser`, in order. Answers --help and --version itself. */
void read_command_line(int count, char **arguments, argp_parser_t parser, struct options *options);
const char *option_name(int key);

/* option_values.c: none of these returns if `text` is wrong. */
uint64_t whole_number(int key, const char *text, uint64_t least, uint64_t most);
double real_number(int key, const char *text, bool zero_allowed);
int choice(int key, const char *text, const char *const *names, size_t count);
void number_pair(int key, const char *text, char separator, unsigned pair[2]);

/* ignored.c: adds the Id that `text` is, or those in the file that it names. Does not return if one is wrong.
 */
void add_ignored(struct strings *ignored, const char *text);

#endif

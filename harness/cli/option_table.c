/* The names of the options, and the text of --help. */
#include "cli/options.h"

#include <errno.h>
#include <string.h>

#define RESULTS_GROUP 4

__attribute__((visibility("default"))) const char *argp_program_version = "gilstress " GS_VERSION;

static const struct argp_option table[] = {
    {NULL, 0, NULL, 0, "What to test:", 1},
    {"scenario", SCENARIO, "NAME|DIR", 0, "A built-in scenario, or a folder of your own", 0},
    {"variant", VARIANT, "NAME", 0, "Only this variant of the scenario", 0},
    {NULL, MODULE, "MODULE", 0, "A module, as python -m runs it", 0},
    {"python", PYTHON, "PATH", 0,
     "The interpreter (default: the active environment's, else the embedded one)", 0},
    {"expect", EXPECT, "clean|failure", 0, "What counts as success", 0},
    {NULL, 0, NULL, 0, "How long:", 2},
    {"runs", RUNS, "N", 0, "At most N runs for each target", 0},
    {"time", TIME, "SECONDS", 0,
     "At most this long for each target (default: 10, or the scenario's own runs)", 0},
    {"seed", SEED, "N", 0, "The first seed (default: 1)", 0},
    {"jobs", JOBS, "N", 0, "Runs at a time (default: as many as our cores, CPU quota and ulimits allow)", 0},
    {"shard", SHARD, "I/N", 0, "This machine's share of the runs", 0},
    {"keep-going", KEEP_GOING, NULL, 0, "Go on after the first failure, and count each distinct one", 0},
    {NULL, 0, NULL, 0, "How to run it:", 3},
    {"mode", MODE, "controlled|chaos", 0, "One thread at a time, or all in parallel with injected delays", 0},
    {"strategy", STRATEGY, "NAME", 0, "Only starve, pos, pct, rare or random (default: all in turn)", 0},
    {"native-races", NATIVE_RACES, "on|off", 0,
     "Whether the search stops threads inside native code (default: on, but later where that is less likely "
     "to pay)",
     0},
    {"cpus", CPUS, "N", 0, "The number of processors that the program sees (default: 2)", 0},
    {"gc-threshold", GC_THRESHOLD, "N", 0, "Collect whenever N containers are young", 0},
    {"threads", THREADS, "N", 0, "A scenario's Python threads", 0},
    {"native-threads", NATIVE_THREADS, "N", 0, "A scenario's native threads", 0},
    {"device", DEVICE, "P:D", 0, "A scenario's OpenCL platform and device", 0},
    {"max-stall", MAX_STALL, "MS", 0, "Virtual time that stalls may add to a run (default: 100)", 0},
    {"excuse-delays", EXCUSE_DELAYS, NULL, 0,
     "An exception that needs a stall to outlast a sleep or a timeout is only a note", 0},
    {"timeout", TIMEOUT, "SECONDS", 0,
     "When a run counts as hung (default: 20 times the unstressed run, at least 5)", 0},
    {"max-memory", MAX_MEMORY, "MB", 0, "Resident memory at which a run is stopped (default: 4096)", 0},
    {"finalize", FINALIZE, "always|auto|never", 0, "Whether runs go through interpreter and process exit", 0},
    {"preload", PRELOAD, "MODULE", 0, "Import this before the snapshot", 0},
    {"no-snapshot", NO_SNAPSHOT, NULL, 0, "Make each run a new process, imports included", 0},
    {"manual-snapshot", MANUAL_SNAPSHOT, NULL, 0, "Take the snapshot where the program asks for it", 0},
    {"real-time", REAL_TIME, NULL, 0, "Use the real clock", 0},
    {"no-follow", NO_FOLLOW, NULL, 0, "Leave child processes uncontrolled", 0},
    {NULL, 0, NULL, 0, "Results:", RESULTS_GROUP},
    {"ignore", IGNORE, "ID|FILE", 0,
     "A known failure's Id or signature, or a file with one a line: counted, but not failing", 0},
    {"strict", STRICT, NULL, 0, "Warnings count as failures", 0},
    {"out", OUT, "DIR", 0, "Replays and logs (default: stress-out)", 0},
    {"json", JSON, "FILE", 0, "Write the result for machines", 0},
    {NULL, 0, NULL, 0, "For replay:", 5},
    {"gdb", GDB, NULL, 0, "Run under gdb, which stops at the failure", 0},
    {"search", SEARCH, NULL, 0, "Look for the failure near the recorded one, in code that has changed", 0},
    {"here", HERE, NULL, 0, "Test the project in the current folder, and not in the recorded one", 0},
    {NULL, 0, NULL, 0, "For audit:", 6},
    {"factory", FACTORY, "FILE.py", 0, "Its functions make the instances that simple arguments cannot", 0},
    {"calls-from", CALLS_FROM, "PATH", 0, "Take arguments from the calls in this script or folder of tests",
     0},
    {NULL, 0, NULL, 0, "For fuzz:", 7},
    {"corpus", CORPUS, "DIR", 0, "The inputs to start from, to which new ones are added; also for audit", 0},
    {"no-feedback", NO_FEEDBACK, NULL, 0, "Hide the runs' coverage from libFuzzer, for comparison", 0},
    {0},
};

static const char usage[] = "FILE.py|FILE.ipynb [ARGS]\n"
                            "-m MODULE [ARGS]\n"
                            "-- PROGRAM [ARGS]\n"
                            "--scenario NAME|DIR\n"
                            "fuzz --corpus DIR TARGET\n"
                            "replay [--here] [--gdb|--search] FILE\n"
                            "imports MODULE...\n"
                            "merge RESULT.json...\n"
                            "audit [OPTION...] MODULE...\n"
                            "list|doctor";

static const char summary[] =
    "Searches the schedules of a Python program's threads and collector until it fails, and saves a replay.\v"
    "Examples:\n"
    "  gilstress --time 60 test_cache.py\n"
    "  gilstress --preload numpy -m unittest tests.test_pool\n"
    "  gilstress --scenario pyopencl-nanny\n"
    "  gilstress replay stress-out/deadlock-3f9a12.replay.json\n\n"
    "Exit status: 0 as expected, 1 not as expected, 2 wrong usage or input, 125 could not test, 130 "
    "interrupted.";

const char *option_name(int key) {
    const struct argp_option *option = table;
    while (option->key != key)
        option++;
    return option->name;
}

void read_command_line(int count, char **arguments, argp_parser_t parser, struct options *options) {
    struct argp_option reports[MOST_REPORT_FORMATS + 1] = {0};
    for (int i = 0; report_formats[i].name; i++)
        reports[i] = (struct argp_option){report_formats[i].name, FIRST_REPORT + i, "FILE", 0,
                                          report_formats[i].help, RESULTS_GROUP};
    struct argp_option all[LENGTH(table) + MOST_REPORT_FORMATS];
    memcpy(mempcpy(all, table, sizeof table - sizeof *table), reports, sizeof reports);
    argp_err_exit_status = EXIT_USAGE;
    arguments[0] = program_invocation_name = program_invocation_short_name;
    argp_parse(&(struct argp){.options = all, .parser = parser, .args_doc = usage, .doc = summary}, count,
               arguments, ARGP_IN_ORDER, NULL, options);
}

#include "cli/cli.h"
#include "protocol/names.h"

#include <argp.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MOST_JOBS 256
#define DEFAULT_MAX_STALL_MS 100
#define DEFAULT_MAX_MEMORY_MB 4096
#define VIRTUAL_CPUS 2 /* the same everywhere, so that the shards of a campaign agree */

__attribute__((visibility("default"))) const char *argp_program_version = "gilstress " GS_VERSION;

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
    CORPUS,
    NO_FEEDBACK,
};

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
    {"jobs", JOBS, "N", 0, "Runs at a time (default: the cores that we may use)", 0},
    {"shard", SHARD, "I/N", 0, "This machine's share of the runs", 0},
    {"keep-going", KEEP_GOING, NULL, 0, "Go on after the first failure, and count each distinct one", 0},
    {NULL, 0, NULL, 0, "How to run it:", 3},
    {"mode", MODE, "controlled|chaos", 0, "One thread at a time, or all in parallel with injected delays", 0},
    {"strategy", STRATEGY, "NAME", 0, "Only starve, pos, pct, rare or random (default: all in turn)", 0},
    {"gc-threshold", GC_THRESHOLD, "N", 0, "Collect whenever N containers are young", 0},
    {"threads", THREADS, "N", 0, "A scenario's Python threads", 0},
    {"native-threads", NATIVE_THREADS, "N", 0, "A scenario's native threads", 0},
    {"device", DEVICE, "P:D", 0, "A scenario's OpenCL platform and device", 0},
    {"max-stall", MAX_STALL, "MS", 0, "Virtual time that stalls may add to a run (default: 100)", 0},
    {"timeout", TIMEOUT, "SECONDS", 0,
     "When a run counts as hung (default: 20 times the unstressed run, at least 5)", 0},
    {"max-memory", MAX_MEMORY, "MB", 0, "Resident memory at which a run is stopped (default: 4096)", 0},
    {"finalize", FINALIZE, "always|auto|never", 0, "Whether runs go through interpreter and process exit", 0},
    {"preload", PRELOAD, "MODULE", 0, "Import this before the snapshot", 0},
    {"no-snapshot", NO_SNAPSHOT, NULL, 0, "Make each run a new process, imports included", 0},
    {"manual-snapshot", MANUAL_SNAPSHOT, NULL, 0, "Take the snapshot where the program asks for it", 0},
    {"real-time", REAL_TIME, NULL, 0, "Use the real clock", 0},
    {"no-follow", NO_FOLLOW, NULL, 0, "Leave child processes uncontrolled", 0},
    {NULL, 0, NULL, 0, "Results:", 4},
    {"ignore", IGNORE, "SIGNATURE|FILE", 0,
     "A known failure, or a file with one a line: counted, but not failing", 0},
    {"strict", STRICT, NULL, 0, "Warnings count as failures", 0},
    {"out", OUT, "DIR", 0, "Replays and logs (default: stress-out)", 0},
    {"json", JSON, "FILE", 0, "Write the result for machines", 0},
    {NULL, 0, NULL, 0, "For replay:", 5},
    {"gdb", GDB, NULL, 0, "Run under gdb, which stops at the failure", 0},
    {"search", SEARCH, NULL, 0, "Look for the failure near the recorded one, in code that has changed", 0},
    {NULL, 0, NULL, 0, "For audit:", 6},
    {"factory", FACTORY, "FILE.py", 0, "Its functions make the instances that simple arguments cannot", 0},
    {NULL, 0, NULL, 0, "For fuzz:", 7},
    {"corpus", CORPUS, "DIR", 0, "The inputs to start from, to which new ones are added", 0},
    {"no-feedback", NO_FEEDBACK, NULL, 0, "Hide the runs' coverage from libFuzzer, for comparison", 0},
    {0},
};

static const char usage[] = "FILE.py|FILE.ipynb [ARGS]\n"
                            "-m MODULE [ARGS]\n"
                            "-- PROGRAM [ARGS]\n"
                            "--scenario NAME|DIR\n"
                            "fuzz --corpus DIR TARGET\n"
                            "replay [--gdb|--search] FILE\n"
                            "imports MODULE...\n"
                            "merge RESULT.json...\n"
                            "audit [--factory FILE.py] MODULE...\n"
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

static const char *name_of(int key) {
    const struct argp_option *option = table;
    while (option->key != key)
        option++;
    return option->name;
}

static uint64_t whole_number(int key, const char *text, uint64_t least, uint64_t most) {
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    if (*text < '0' || *text > '9' || *end || errno || value < least || value > most)
        die(EXIT_USAGE, "--%s takes a whole number from %lu to %lu, not '%s'", name_of(key), least, most,
            text);
    return value;
}

static double real_number(int key, const char *text, bool zero_allowed) {
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !(value >= 0 && value <= 1e9) || (value == 0 && !zero_allowed))
        die(EXIT_USAGE, "--%s takes a number %s 0, not '%s'", name_of(key), zero_allowed ? "from" : "above",
            text);
    return value;
}

static int choice(int key, const char *text, const char *const *names, size_t count) {
    int index = gs_name_index(names, count, text);
    AUTO_FREE char *known = NULL;
    for (size_t i = 0; i < count; i++)
        extend(&known, "%s%s", !i ? "" : i + 1 < count ? ", " : " or ", names[i]);
    if (index < 0)
        die(EXIT_USAGE, "--%s takes %s, not '%s'", name_of(key), known, text);
    return index;
}

static void number_pair(int key, const char *text, char separator, unsigned pair[2]) {
    const char *middle = strchr(text, separator);
    if (!middle)
        die(EXIT_USAGE, "--%s takes two numbers with '%c' between them, not '%s'", name_of(key), separator,
            text);
    AUTO_FREE char *first = format("%.*s", (int)(middle - text), text);
    pair[1] = whole_number(key, middle + 1, key == SHARD, 1000000);
    pair[0] = whole_number(key, first, key == SHARD, key == SHARD ? pair[1] : 1000000);
}

static void add_ignored(struct strings *ignored, const char *text) {
    AUTO_FREE char *kind = format("%.*s", (int)strcspn(text, ":"), text);
    AUTO_FREE char *lines = read_text_file(text);
    if (!lines && gs_name_index(gs_failure_names, GS_FAIL_KINDS, kind) < 0)
        die(EXIT_USAGE,
            "--ignore takes a signature or a file, and '%s' is no signature and cannot be read: %m", text);
    if (!lines)
        strings_add(ignored, "%s", text);
    for (char *rest = lines, *line; (line = strsep(&rest, "\r\n"));) {
        line += strspn(line, " \t");
        if (*line && *line != '#')
            strings_add(ignored, "%.*s", (int)strcspn(line, " \t"), line);
    }
}

static void take_rest(struct argp_state *state, enum target_kind kind, const char *first) {
    struct spec *spec = &((struct options *)state->input)->spec;
    if (spec->words.count)
        die(EXIT_USAGE, "both %s and %s are named to be tested; options come before the program",
            spec->words.items[0], first);
    spec->kind = kind;
    strings_add(&spec->words, "%s", first);
    while (kind != TARGET_SCENARIO && state->next < state->argc)
        strings_add(&spec->words, "%s", state->argv[state->next++]);
}

static void take_word(struct argp_state *state, const char *word) {
    struct options *options = state->input;
    if (!options->command && !state->quoted && !options->spec.words.count &&
        (options->command = find_command(word)))
        return;
    if (options->command && !options->command->takes_program)
        strings_add(&options->spec.words, "%s", word);
    else
        take_rest(state, state->quoted ? TARGET_PROGRAM : TARGET_SCRIPT, word);
}

static bool parse_target_option(int key, char *text, struct argp_state *state) {
    struct spec *spec = &((struct options *)state->input)->spec;
    unsigned pair[2];
    switch (key) {
    case ARGP_KEY_ARG:
        take_word(state, text);
        break;
    case MODULE:
    case SCENARIO:
        take_rest(state, key == MODULE ? TARGET_MODULE : TARGET_SCENARIO, text);
        break;
    case VARIANT:
        spec->variant = copy_text(text);
        break;
    case PYTHON:
        if (!(spec->python = find_program(text)))
            die(EXIT_CANNOT_TEST, "there is no interpreter %s", text);
        break;
    case THREADS:
    case NATIVE_THREADS:
        *(key == THREADS ? &spec->threads : &spec->native_threads) =
            (int)whole_number(key, text, 0, MOST_SCENARIO_THREADS);
        break;
    case DEVICE:
        number_pair(key, text, ':', pair);
        spec->device = format("%u:%u", pair[0], pair[1]);
        break;
    case PRELOAD:
        strings_add(&spec->preload, "%s", text);
        break;
    case NO_SNAPSHOT:
    case MANUAL_SNAPSHOT:
        spec->snapshot = key == NO_SNAPSHOT ? SNAPSHOT_NONE : SNAPSHOT_MANUAL;
        break;
    default:
        return false;
    }
    return true;
}

static bool parse_search_option(int key, const char *text, struct search *search) {
    static const char *const modes[] = {"controlled", "chaos"};
    unsigned pair[2];
    switch (key) {
    case RUNS:
        search->runs = whole_number(key, text, 1, INT64_MAX);
        break;
    case TIME:
        search->seconds = real_number(key, text, false);
        break;
    case SEED:
        search->seed = whole_number(key, text, 0, INT64_MAX);
        break;
    case JOBS:
        search->jobs = whole_number(key, text, 1, MOST_JOBS);
        break;
    case SHARD:
        number_pair(key, text, '/', pair);
        search->shard = pair[0] - 1;
        search->shards = pair[1];
        break;
    case KEEP_GOING:
        search->keep_going = true;
        break;
    case MODE:
        search->mode = choice(key, text, modes, LENGTH(modes));
        break;
    case STRATEGY:
        search->strategy = GS_STRATEGY_STARVE + choice(key, text, gs_strategy_names + GS_STRATEGY_STARVE,
                                                       GS_STRATEGY_RANDOM - GS_STRATEGY_STARVE + 1);
        break;
    case GC_THRESHOLD:
        search->gc_threshold = whole_number(key, text, 1, 1000000);
        break;
    case MAX_STALL:
        search->settings.max_stall = (uint64_t)(real_number(key, text, true) * 1e6);
        break;
    case TIMEOUT:
    case MAX_MEMORY:
        *(key == TIMEOUT ? &search->limits.timeout : &search->limits.memory) = real_number(key, text, false);
        break;
    case FINALIZE:
        search->finalize = choice(key, text, finalize_names, FINALIZE_UNSTATED);
        break;
    case REAL_TIME:
        search->settings.real_time = true;
        break;
    case NO_FOLLOW:
        search->settings.no_follow = true;
        break;
    case IGNORE:
        add_ignored(&search->ignored, text);
        break;
    case OUT:
        search->out = text;
        break;
    default:
        return false;
    }
    return true;
}

static error_t parse(int key, char *text, struct argp_state *state) {
    struct options *options = state->input;
    switch (key) {
    case EXPECT:
        options->expect = choice(key, text, expectation_names, EXPECT_UNSTATED);
        return 0;
    case STRICT:
        options->strict = true;
        return 0;
    case JSON:
        options->json = text;
        return 0;
    case FACTORY:
        options->factory = text;
        return 0;
    case CORPUS:
        options->fuzz.corpus = text;
        return 0;
    case NO_FEEDBACK:
        options->fuzz.blind = true;
        return 0;
    case GDB:
        options->debugger = true;
        return 0;
    case SEARCH:
        options->search_near = true;
        return 0;
    default:
        return parse_target_option(key, text, state) || parse_search_option(key, text, &options->search)
                   ? 0
                   : ARGP_ERR_UNKNOWN;
    }
}

static void check_combination(const struct options *options) {
    const struct spec *spec = &options->spec;
    bool replays = options->command && options->command == find_command("replay");
    AUTO_FREE char *preload = strings_join(&spec->preload, ",");
    if (!options->command && !spec->words.count)
        die(EXIT_USAGE, "name a script, -m MODULE, -- PROGRAM or --scenario NAME; --help lists the options");
    if ((spec->variant || spec->device || spec->threads >= 0 || spec->native_threads >= 0) &&
        spec->kind != TARGET_SCENARIO)
        die(EXIT_USAGE, "--variant, --device, --threads and --native-threads go with --scenario");
    if ((options->debugger || options->search_near) &&
        (!replays || (options->debugger && options->search_near)))
        die(EXIT_USAGE, "--gdb and --search go with replay, one at a time");
    if (options->factory && options->command != find_command("audit"))
        die(EXIT_USAGE, "--factory goes with audit");
    if ((options->fuzz.corpus || options->fuzz.blind) && options->command != find_command("fuzz"))
        die(EXIT_USAGE, "--corpus and --no-feedback go with fuzz");
    if (spec->python && spec->kind == TARGET_PROGRAM)
        die(EXIT_USAGE, "--python does not go with -- PROGRAM, which brings its own");
    if (strlen(preload) >= sizeof options->search.settings.preload)
        die(EXIT_USAGE, "the names after --preload may be %zu bytes in all",
            sizeof options->search.settings.preload - 1);
    if (options->search.mode == MODE_CHAOS && processor_count() < 2)
        die(EXIT_CANNOT_TEST, "chaos mode needs two cores, and we may use one");
    if (!*options->search.out)
        die(EXIT_USAGE, "--out takes a folder");
}

void parse_options(int count, char **arguments, struct options *options) {
    *options =
        (struct options){.spec = {.kind = TARGET_SCRIPT,
                                  .threads = -1,
                                  .native_threads = -1,
                                  .variables = recorded_variables()},
                         .search = {.seed = 1,
                                    .jobs = processor_count() < MOST_JOBS ? processor_count() : MOST_JOBS,
                                    .shards = 1,
                                    .mode = MODE_UNSTATED,
                                    .finalize = FINALIZE_UNSTATED,
                                    .limits = {.memory = DEFAULT_MAX_MEMORY_MB},
                                    .settings = {.epoch = time(NULL),
                                                 .max_stall = DEFAULT_MAX_STALL_MS * 1000000ull,
                                                 .cpus = VIRTUAL_CPUS},
                                    .out = "stress-out"},
                         .expect = EXPECT_UNSTATED};
    argp_err_exit_status = EXIT_USAGE;
    arguments[0] = program_invocation_name = program_invocation_short_name;
    argp_parse(&(struct argp){.options = table, .parser = parse, .args_doc = usage, .doc = summary}, count,
               arguments, ARGP_IN_ORDER, NULL, options);
    options->search.settings.entropy = gs_mix(options->search.seed, 0);
    options->spec.directory = getcwd(NULL, 0);
    check_combination(options);
}

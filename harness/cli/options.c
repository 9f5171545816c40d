/* What each option sets, and which go together. */
#include "cli/options.h"
#include "protocol/names.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define DEFAULT_MAX_STALL_MS 100
#define DEFAULT_MAX_MEMORY_MB 4096
#define DEFAULT_CPUS 2 /* the same everywhere, so that the shards of a campaign agree */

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
    if (options->command && options->command->words != TAKES_PROGRAM)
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
    static const char *const modes[] = {"controlled", "chaos"}, *const switches[] = {"on", "off"};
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
    case NATIVE_RACES:
        search->native_races = NATIVE_RACES_ON + choice(key, text, switches, LENGTH(switches));
        break;
    case STRATEGY:
        search->strategy = GS_STRATEGY_STARVE + choice(key, text, gs_strategy_names + GS_STRATEGY_STARVE,
                                                       GS_STRATEGY_STEER - GS_STRATEGY_STARVE);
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
    case EXCUSE_DELAYS:
        search->excuses_delays = true;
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
    if (key >= FIRST_REPORT && key < FIRST_REPORT + MOST_REPORT_FORMATS) {
        options->reports[key - FIRST_REPORT] = text;
        return 0;
    }
    switch (key) {
    case EXPECT:
        options->expect = choice(key, text, expectation_names, EXPECT_UNSTATED);
        return 0;
    case JOBS:
        options->search.jobs = whole_number(key, text, 1, MOST_JOBS);
        options->jobs_given = true;
        return 0;
    case CPUS:
        options->search.settings.cpus = whole_number(key, text, 1, MOST_CPUS);
        options->cpus_given = true;
        return 0;
    case HERE:
        options->replay_here = true;
        return 0;
    case STRICT:
        options->strict = true;
        return 0;
    case JSON:
        options->json = text;
        return 0;
    case CALLS_FROM:
        options->calls_from = text;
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
    if (options->replay_here && !replays)
        die(EXIT_USAGE, "--here goes with replay");
    if ((options->factory || options->calls_from) && options->command != find_command("audit"))
        die(EXIT_USAGE, "%s goes with audit", options->factory ? "--factory" : "--calls-from");
    if ((options->fuzz.blind || (options->fuzz.corpus && options->command != find_command("audit"))) &&
        options->command != find_command("fuzz"))
        die(EXIT_USAGE, "--corpus and --no-feedback go with fuzz; --corpus also goes with audit");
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
    *options = (struct options){.spec = {.kind = TARGET_SCRIPT,
                                         .threads = -1,
                                         .native_threads = -1,
                                         .variables = recorded_variables()},
                                .search = {.seed = 1,
                                           .jobs = 1,
                                           .shards = 1,
                                           .mode = MODE_UNSTATED,
                                           .finalize = FINALIZE_UNSTATED,
                                           .limits = {.memory = DEFAULT_MAX_MEMORY_MB},
                                           .settings = {.epoch = time(NULL),
                                                        .revision = GS_REVISION,
                                                        .max_stall = DEFAULT_MAX_STALL_MS * 1000000ull,
                                                        .cpus = DEFAULT_CPUS},
                                           .out = "stress-out"},
                                .expect = EXPECT_UNSTATED};
    read_command_line(count, arguments, parse, options);
    options->search.settings.entropy = gs_mix(options->search.seed, 0);
    options->spec.directory = getcwd(NULL, 0);
    check_combination(options);
}

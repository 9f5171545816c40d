/* Finds a command's inputs, and refuses an output that would replace one, before anything is run. */
#include "cli/cli.h"
#include "common/inputs.h"
#include "target/scenario.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RECOGNIZED_BYTES 512 /* enough of a report's beginning to tell that it is ours */

/* Only the interpreter knows which files a program will import, so no report replaces any that it could. */
static const char *const code_suffixes[] = {".py", ".pyc", ".pyi", ".pth", ".ipynb", ".so"};

/* Folders in which any file may be an input: a scenario's and a corpus. */
static struct strings input_folders;

static void add_relative(const char *role, const struct spec *spec, const char *name, size_t length) {
    AUTO_FREE char *path = spec->directory && *name != '/'
                               ? format("%s/%.*s", spec->directory, (int)length, name)
                               : format("%.*s", (int)length, name);
    add_input(role, path);
}

/* An argument may name a file as FILE, --option=FILE, -oFILE, @FILE, or FILE::TEST as pytest has it. */
static void add_argument(const struct spec *spec, const char *word) {
    const char *role = "the program's argument", *equals = strchr(word, '='), *test = strstr(word, "::");
    size_t prefix = *word == '@' ? 1 : *word == '-' && word[1] ? 2 : 0;
    add_relative(role, spec, word, strlen(word));
    if (equals)
        add_relative(role, spec, equals + 1, strlen(equals + 1));
    if (prefix)
        add_relative(role, spec, word + prefix, strlen(word + prefix));
    if (test)
        add_relative(role, spec, word, test - word);
}

static void add_module(const struct spec *spec, const char *name) {
    static const char *const endings[] = {".py", "/__init__.py", "/__main__.py"};
    const char *import_path = get_variable(&spec->variables, "PYTHONPATH");
    AUTO_FREE char *folders = format(".:%s", import_path ? import_path : ""), *stem = copy_text(name);
    for (char *dot = stem; (dot = strchr(dot, '.'));)
        *dot = '/';
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));)
        for (size_t i = 0; *folder && i < LENGTH(endings); i++) {
            AUTO_FREE char *path = format("%s/%s%s", folder, stem, endings[i]);
            add_relative("the module", spec, path, strlen(path));
        }
}

static void add_folder(const char *path) {
    AUTO_FREE char *resolved = resolved_path(path);
    strings_add(&input_folders, "%s", resolved);
}

static void add_scenario(const char *name) {
    struct problem problem = {0}; /* whoever tests the scenario says what is wrong with it */
    struct scenario scenario;
    scenario_load(name, &scenario, &problem);
    if (scenario.folder) {
        AUTO_FREE char *manifest = format("%s/scenario.json", scenario.folder);
        add_input("the manifest", manifest);
        add_folder(scenario.folder);
    }
    scenario_free(&scenario);
    free(problem.message);
}

void add_inputs_of(const struct spec *spec) {
    const char *first = spec->words.count ? spec->words.items[0] : "";
    AUTO_FREE char *active = active_interpreter();
    AUTO_FREE char *on_path = spec->kind == TARGET_PROGRAM ? find_program(first) : NULL;
    add_input("the interpreter", spec->python ? spec->python : active ? active : embedded_interpreter());
    add_input("the program", on_path);
    if (spec->kind == TARGET_SCRIPT || spec->kind == TARGET_PROGRAM)
        add_relative(spec->kind == TARGET_SCRIPT ? "the script" : "the program", spec, first, strlen(first));
    else if (spec->kind == TARGET_SCENARIO)
        add_scenario(first);
    for (size_t i = 0; i < spec->words.count; i++)
        if (spec->kind == TARGET_IMPORTS || (spec->kind == TARGET_MODULE && i == 0))
            add_module(spec, spec->words.items[i]);
        else if (i > 0)
            add_argument(spec, spec->words.items[i]);
    for (size_t i = 0; i < spec->preload.count; i++)
        add_module(spec, spec->preload.items[i]);
}

void add_inputs(const struct options *options) {
    const struct command *command = options->command;
    struct spec spec = options->spec;
    add_input("the factory", options->factory);
    add_input("the source of calls", options->calls_from);
    if (options->fuzz.corpus && *options->fuzz.corpus)
        add_folder(options->fuzz.corpus);
    if (!command || command->words == TAKES_PROGRAM || command->words == TAKES_MODULES) {
        spec.kind = command && command->words == TAKES_MODULES ? TARGET_IMPORTS : spec.kind;
        add_inputs_of(&spec);
        return;
    }
    for (size_t i = 0; i < spec.words.count; i++)
        if (command->words == TAKES_SCENARIOS)
            add_scenario(spec.words.items[i]);
        else
            add_input("the input", spec.words.items[i]);
}

/* Whether the file is empty, or begins as one of our reports does. */
static bool is_earlier_report(const char *path) {
    static const char *const marks[] = {"<title>gilstress report", "<testsuites name=\"gilstress\"",
                                        "{\"traceEvents\"", "\n \"interrupted\": ", "\n \"scenarios\": "};
    char start[RECOGNIZED_BYTES + 1] = "";
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool ours = read(fd, start, RECOGNIZED_BYTES) == 0;
    close(fd);
    for (size_t i = 0; i < LENGTH(marks); i++)
        ours |= strstr(start, marks[i]) != NULL;
    return ours;
}

void refuse_to_overwrite(const char *option, const char *path) {
    AUTO_FREE char *resolved = resolved_path(path);
    const char *input = describe_input(path);
    if (input)
        die(EXIT_USAGE, "%s %s would overwrite %s", option, path, input);
    if (!is_file(resolved))
        return;
    for (size_t i = 0; i < LENGTH(code_suffixes); i++)
        if (ends_with(resolved, code_suffixes[i]) || ends_with(path, code_suffixes[i]))
            die(EXIT_USAGE, "%s %s would overwrite code, which the program may import", option, path);
    if (is_earlier_report(resolved))
        return;
    /* A link in such a folder is one of its files, wherever it leads. */
    AUTO_FREE char *folder = format("%.*s.", (int)(base_name(path) - path), path);
    AUTO_FREE char *resolved_folder = resolved_path(folder);
    for (size_t i = 0; i < input_folders.count; i++)
        if (path_below(resolved, input_folders.items[i]) ||
            path_below(resolved_folder, input_folders.items[i]))
            die(EXIT_USAGE, "%s %s would overwrite one of the inputs in %s", option, path,
                input_folders.items[i]);
}

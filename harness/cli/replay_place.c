/* Where a replay runs. Its file names the folder and the interpreter that the failure was found with, and
 * the user may be on another machine now, or in another copy of the project. */
#include "cli/cli.h"

#include <stdlib.h>
#include <string.h>

/* The variables that decide which code a command runs. */
static const char *const code_variables[] = {"LD_PRELOAD", "PYTHONHOME", "PYTHONPATH"};

static bool is_same_folder(const char *one, const char *other) {
    AUTO_FREE char *left = resolved_path(one), *right = resolved_path(other);
    return strcmp(left, right) == 0;
}

/* Replaces the folder `from` in each path of `*text`: a path, --option=PATH, or NAME=PATH:PATH. */
static void move_paths(char **text, const char *from, const char *to) {
    char *moved;
    size_t size, length = strlen(from);
    FILE *out = begin_text(&moved, &size);
    for (const char *rest = *text; *rest;) {
        if (starts_with(rest, from) && strchr("/:", rest[length])) {
            fputs(to, out);
            rest += length;
        }
        size_t part = strcspn(rest, "=:");
        rest += fwrite(rest, 1, part + (rest[part] != 0), out);
    }
    end_text(out);
    free(*text);
    *text = moved;
}

/* A path into the recorded folder would still test the old copy, so those move along. The interpreter moves
 * only if the new folder has one, since a virtual environment is seldom copied with its project. */
static void move_to(struct spec *spec, const char *folder) {
    if (folder && spec->directory && *spec->directory == '/') {
        for (size_t i = 0; i < spec->words.count; i++)
            move_paths(&spec->words.items[i], spec->directory, folder);
        for (size_t i = 0; i < spec->variables.count; i++)
            move_paths(&spec->variables.items[i], spec->directory, folder);
        const char *inside = spec->python ? path_below(spec->python, spec->directory) : NULL;
        AUTO_FREE char *python = inside ? format("%s/%s", folder, inside) : NULL;
        if (python && is_file(python)) {
            free(spec->python);
            spec->python = copy_text(python);
        }
    }
    free(spec->directory);
    spec->directory = copy_text(folder);
}

char *place_replay(struct spec *spec, const struct options *options) {
    const struct spec *here = &options->spec;
    bool is_built_in = spec->kind == TARGET_SCENARIO && !strchr(spec->words.items[0], '/');
    bool is_gone = spec->directory && !is_folder(spec->directory);
    char *remark = NULL;
    if (!options->replay_here && !is_built_in && spec->directory && here->directory) {
        if (is_gone)
            remark =
                format("The recorded folder %s is gone, so this tests the current one.", spec->directory);
        else if (!is_same_folder(spec->directory, here->directory))
            remark = format("This tests the code in the recorded folder %s, which is NOT the current folder. "
                            "`replay --here` tests the current one.",
                            spec->directory);
    }
    if (options->replay_here || is_gone || !spec->directory)
        move_to(spec, here->directory);
    if (here->python || (spec->python && !is_file(spec->python))) {
        char *active = here->python ? copy_text(here->python) : active_interpreter();
        if (active) {
            free(spec->python);
            spec->python = active;
        }
    }
    return remark;
}

static void add_word(struct strings *command, const char *prefix, const char *word) {
    AUTO_FREE char *quoted = shell_quote(word);
    strings_add(command, "%s%s", prefix, quoted);
}

/* The target as one would type it. */
static char *describe_command(const struct spec *spec) {
    struct strings command = {0}, environment = environment_for(spec);
    for (size_t i = 0; i < LENGTH(code_variables); i++) {
        const char *value = get_variable(&environment, code_variables[i]);
        AUTO_FREE char *name = format("%s=", code_variables[i]);
        if (value && *value)
            add_word(&command, name, value);
    }
    bool is_our_own = spec->kind == TARGET_SCENARIO || spec->kind == TARGET_IMPORTS;
    if (is_our_own)
        add_word(&command, "", command_name());
    if (is_our_own ? spec->python != NULL : spec->kind != TARGET_PROGRAM)
        add_word(&command, is_our_own ? "--python " : "",
                 spec->python ? spec->python : embedded_interpreter());
    if (is_our_own || spec->kind == TARGET_MODULE)
        add_word(&command, "", !is_our_own ? "-m" : spec->kind == TARGET_SCENARIO ? "--scenario" : "imports");
    for (size_t i = 0; i < spec->words.count; i++)
        add_word(&command, "", spec->words.items[i]);
    if (spec->variant)
        add_word(&command, "--variant ", spec->variant);
    char *text = strings_join(&command, " ");
    strings_free(&command);
    strings_free(&environment);
    return text;
}

/* The text comes from the file, and must not be able to pass for a line of ours. */
static void print_line(const char *label, const char *text) {
    AUTO_FREE char *safe = printable(text);
    for (char *line_break = safe; (line_break = strchr(line_break, '\n'));)
        *line_break = '?';
    printf("%-9s %s\n", label, safe);
}

void announce_replay(const struct spec *spec, const char *remark) {
    AUTO_FREE char *command = describe_command(spec), *preload = strings_join(&spec->preload, ", ");
    print_line("Replaying", command);
    if (*preload)
        print_line("Preloaded", preload);
    print_line("In folder", spec->directory ? spec->directory : ".");
    if (remark)
        print_line("", remark);
    putchar('\n');
    flush_standard_output();
}

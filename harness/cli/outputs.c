/* The files that a command was asked to write. */
#include "cli/cli.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Finding out only after a long search would lose its result. */
void check_writable(const char *option, const char *path, bool is_a_folder) {
    AUTO_FREE char *existing = absolute_path(path);
    struct stat status;
    char *slash;
    bool whole = true;
    for (; access(existing, F_OK) != 0 && (slash = strrchr(existing, '/')); whole = false)
        slash[slash == existing] = 0;
    bool writable = is_folder(existing) == (is_a_folder || !whole) && access(existing, W_OK) == 0 &&
                    (is_a_folder || !ends_with(path, "/"));
    /* A plain file is replaced by a new one, which its folder must allow. */
    if (writable && lstat(existing, &status) == 0 && S_ISREG(status.st_mode)) {
        AUTO_FREE char *folder = format("%.*s.", (int)(base_name(existing) - existing), existing);
        writable = access(folder, W_OK) == 0;
    }
    if (!writable)
        die(EXIT_USAGE, "%s: cannot write to %s", option, path);
}

static void claim(struct strings *taken, const char *option, const char *path) {
    AUTO_FREE char *whole = absolute_path(path);
    check_writable(option, path, false);
    if (strings_contain(taken, whole) && !starts_with(whole, "/dev/"))
        die(EXIT_USAGE, "%s: another report goes to %s already", option, path);
    strings_add(taken, "%s", whole);
}

void prepare_reports(const struct options *options) {
    const struct command *command = options->command;
    struct strings taken = {0};
    if (options->json)
        claim(&taken, "--json", options->json);
    for (size_t i = 0; report_formats[i].name; i++) {
        if (!options->reports[i])
            continue;
        AUTO_FREE char *option = format("--%s", report_formats[i].name);
        if (command && (command == find_command("list") || command == find_command("doctor")))
            die(EXIT_USAGE, "%s does not go with %s, which tests nothing; --json does", option,
                command->name);
        claim(&taken, option, options->reports[i]);
        if (report_formats[i].draws_timelines)
            want_timelines();
    }
    strings_free(&taken);
}

void write_json_if_asked(const struct options *options, json_t *document) {
    struct problem problem = {0};
    if (options->json && !write_json_file(options->json, document, &problem))
        die(problem.status, "%s", problem.message);
    json_decref(document);
}

/* One that cannot be written does not cost the others. */
void write_reports(const struct options *options, const struct result *result) {
    struct problem problem = {0};
    for (size_t i = 0; report_formats[i].name; i++) {
        AUTO_FREE char *text = options->reports[i] ? report_formats[i].render(result) : NULL;
        if (text)
            write_text_file(options->reports[i], text, &problem);
    }
    write_json_if_asked(options, result_to_json(result));
    if (problem.message)
        die(problem.status, "%s", problem.message);
}

/* The files that a command was asked to write, and standard output. */
#include "cli/cli.h"
#include "common/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* This is checked at the start, since finding out only after a long search would lose its result. */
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
    AUTO_FREE char *whole = resolved_path(path);
    refuse_to_overwrite(option, path);
    check_writable(option, path, false);
    if (strings_contain(taken, whole) && !starts_with(path, "/dev/") && !starts_with(whole, "/dev/"))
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

/* If one report cannot be written, the others still are. */
void write_reports(const struct options *options, const struct result *result) {
    AUTO_FREE char *errors = NULL;
    for (size_t i = 0; report_formats[i].name; i++) {
        struct problem problem = {0};
        AUTO_FREE char *text = options->reports[i] ? report_formats[i].render(result) : NULL;
        if (text && !write_text_file(options->reports[i], text, &problem))
            extend(&errors, "%s%s", errors ? "; " : "", problem.message);
        free(problem.message);
    }
    if (errors)
        complain("%s", errors);
    write_json_if_asked(options, result_to_json(result));
    if (errors)
        exit(EXIT_USAGE);
}

static int standard_output_error;

void flush_standard_output(void) {
    if ((fflush(stdout) != 0 || ferror(stdout)) && !standard_output_error)
        standard_output_error = errno ? errno : EIO;
}

static void check_standard_output(void) {
    flush_standard_output();
    if (!standard_output_error)
        return;
    complain("cannot write to standard output: %s%s", strerror(standard_output_error),
             limits_behind(standard_output_error).text);
    _exit(EXIT_USAGE);
}

static void let_the_write_fail(int signal) {
    (void)signal;
}

void watch_outputs(void) {
    /* A closed standard descriptor would be given to the next file that we open, and we would print there. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
    /* These two would end us without a word. Unlike SIG_IGN, a handler is not passed on to other programs. */
    signal(SIGXFSZ, let_the_write_fail);
    signal(SIGPIPE, let_the_write_fail);
    atexit(check_standard_output);
}

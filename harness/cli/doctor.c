/* stress doctor: interpreters, OpenCL devices, and what is missing. Each interpreter is really run under
 * control, so a line says what a campaign would meet. */
#include "cli/cli.h"
#include "target/scenario.h"

#include <glob.h>
#include <gnu/libc-version.h>
#include <stdlib.h>
#include <string.h>
#include <sys/personality.h>

#define PROBE_SECONDS 20

/* Runs a mode of the gilstress package, and returns what it printed; NULL with `problem` set. */
static char *probe(const struct options *options, const char *python, const char *mode, char **version,
                   struct problem *problem) {
    struct target target = {.spec = {.kind = TARGET_SCRIPT}, .environment = environment_for(&options->spec)};
    add_runner(&target.arguments, python, mode);
    struct worker *worker = worker_new(&target, &options->search.settings, -1);
    struct outcome outcome = worker_run(worker, &(struct schedule){0},
                                        (struct limits){PROBE_SECONDS, options->search.limits.memory});
    AUTO_FREE char *errors = read_tail(outcome.output[1], 200);
    bool works =
        outcome_is_usable(worker, &outcome, problem) &&
        (!outcome_failed(&outcome) || refuse(problem, EXIT_CANNOT_TEST, "it fails to start: %s", errors));
    char *output = works ? read_tail(outcome.output[0], 1 << 16) : NULL;
    *version = format("%.*s", (int)sizeof outcome.channel->python_version, outcome.channel->python_version);
    worker_free(worker);
    target_free(&target);
    return output;
}

static bool check_interpreter(const struct options *options, const char *python, const char *role,
                              json_t *list) {
    struct problem problem = {0};
    AUTO_FREE char *version = NULL, *output = probe(options, python, "nothing", &version, &problem);
    const char *path = python ? python : embedded_interpreter();
    printf("  %-9s %s%s%s%s\n", output ? version : "no", path, role, output ? "" : ": ",
           output ? "" : problem.message);
    json_array_append_new(list,
                          json_pack("{so so sb so}", "path", json_text(path), "version", json_text(version),
                                    "embedded", !python, "problem", json_text(problem.message)));
    free(problem.message);
    return output != NULL;
}

static struct strings other_interpreters(void) {
    AUTO_FREE char *pyenv =
        format("%s/versions/*/bin/python", getenv("PYENV_ROOT") ? getenv("PYENV_ROOT") : "~/.pyenv");
    const char *patterns[] = {"/usr/bin/python3.[0-9]*", "/usr/local/bin/python3.[0-9]*", pyenv};
    struct strings paths = {0};
    for (size_t i = 0; i < LENGTH(patterns); i++) {
        glob_t found = {0};
        glob(patterns[i], GLOB_TILDE, NULL, &found);
        for (size_t j = 0; j < found.gl_pathc; j++)
            if (!strchr(base_name(found.gl_pathv[j]), '-'))
                strings_add(&paths, "%s", found.gl_pathv[j]);
        globfree(&found);
    }
    return paths;
}

static json_t *check_devices(const struct options *options) {
    struct problem problem = {0};
    AUTO_FREE char *version = NULL, *output = probe(options, NULL, "devices", &version, &problem);
    json_t *devices = json_array();
    puts("OpenCL devices");
    for (char *rest = output, *line; (line = strsep(&rest, "\n"));) {
        const char *index = strsep(&line, " ");
        if (!line)
            continue;
        printf("  %-9s %s\n", index, line);
        json_array_append_new(devices,
                              json_pack("{so so}", "device", json_text(index), "name", json_text(line)));
    }
    if (!json_array_size(devices))
        printf("  none%s%s (only scenarios need one: sudo apt-get install pocl-opencl-icd)\n",
               output ? "" : ": ", output ? "" : problem.message);
    free(problem.message);
    return devices;
}

static json_t *check_packages(void) {
    struct strings names = built_in_scenarios(), all = {0};
    for (size_t i = 0; i < names.count; i++) {
        struct problem problem = {0};
        struct scenario scenario;
        size_t index;
        json_t *variant;
        if (!scenario_load(names.items[i], &scenario, &problem))
            die(problem.status, "%s", problem.message);
        json_array_foreach (scenario.variants, index, variant) {
            struct strings missing = missing_packages(variant);
            for (size_t j = 0; j < missing.count; j++)
                if (!strings_contain(&all, missing.items[j]))
                    strings_add(&all, "%s", missing.items[j]);
            strings_free(&missing);
        }
        scenario_free(&scenario);
    }
    AUTO_FREE char *list = strings_join(&all, " ");
    printf("Scenarios\n  %s%s\n", all.count ? "some need: sudo apt-get install " : "no package is missing",
           list);
    json_t *missing = json_from_strings(&all);
    strings_free(&names);
    strings_free(&all);
    return missing;
}

static bool can_turn_aslr_off(void) {
    int before = personality(0xffffffff);
    bool can = before != -1 && personality(before | ADDR_NO_RANDOMIZE) != -1;
    personality(before);
    return can;
}

enum exit_status doctor_command_main(struct options *options) {
    if (options->spec.words.count)
        die(EXIT_USAGE, "doctor takes no arguments");
    bool aslr_off = can_turn_aslr_off();
    printf("gilstress %s, glibc %s, %u core%s%s; ASLR %s\nInterpreters\n", GS_VERSION, gnu_get_libc_version(),
           processor_count(), plural(processor_count()),
           processor_count() < 2 ? " (chaos mode needs two)" : "",
           aslr_off ? "is turned off for runs" : "stays on, which replays allow for");
    json_t *interpreters = json_array();
    AUTO_FREE char *chosen = options->spec.python ? copy_text(options->spec.python) : active_interpreter();
    AUTO_FREE char *role =
        format(" (%s%s)", has_host() ? "embedded" : "for built-in scenarios", chosen ? "" : ", the default");
    bool works = check_interpreter(options, NULL, role, interpreters);
    if (chosen)
        works = check_interpreter(options, chosen, " (the default)", interpreters);
    struct strings others = other_interpreters();
    for (size_t i = 0; i < others.count && !interrupted; i++)
        check_interpreter(options, others.items[i], "", interpreters);
    strings_free(&others);
    json_t *devices = check_devices(options), *missing = check_packages();
    write_json_if_asked(options, json_pack("{si ss si sb so so so}", "format", 1, "version", GS_VERSION,
                                           "cores", processor_count(), "aslr_off", aslr_off, "interpreters",
                                           interpreters, "devices", devices, "missing_packages", missing));
    return interrupted ? EXIT_INTERRUPTED : works ? EXIT_AS_EXPECTED : EXIT_CANNOT_TEST;
}

#include "protocol/processor.h"
#include "target/scenario.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The interpreter of the environment that pip put us in, as the wheel's launcher names it; or NULL. */
static const char *own_interpreter(void) {
    const char *python = getenv("GILSTRESS_WHEEL_PYTHON");
    return python && !has_host() && is_file(python) ? python : NULL;
}

bool has_host(void) {
    AUTO_FREE char *host = resource_path("gilstress-host");
    return is_file(host);
}

const char *embedded_interpreter(void) {
    return is_file(GS_EMBEDDED_PYTHON) || !own_interpreter() ? GS_EMBEDDED_PYTHON : own_interpreter();
}

char *active_interpreter(void) {
    static const char *const variables[] = {"VIRTUAL_ENV", "CONDA_PREFIX"};
    for (size_t i = 0; i < LENGTH(variables); i++) {
        const char *prefix = getenv(variables[i]);
        AUTO_FREE char *python = prefix && *prefix ? format("%s/bin/python", prefix) : NULL;
        if (python && is_file(python))
            return absolute_path(python);
    }
    return copy_text(own_interpreter());
}

void add_runner(struct strings *arguments, const char *python, const char *mode) {
    AUTO_FREE char *host = resource_path("gilstress-host"), *launcher = resource_path("python/launch.py");
    strings_add(arguments, "%s", python ? python : has_host() ? host : embedded_interpreter());
    strings_add(arguments, "%s", launcher);
    strings_add(arguments, "%s", mode);
}

static bool has_interpreter_segment(Elf *elf) {
    size_t count = 0;
    elf_getphdrnum(elf, &count);
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr segment;
        if (gelf_getphdr(elf, (int)i, &segment) && segment.p_type == PT_INTERP)
            return true;
    }
    return false;
}

/* The runtime gets in by LD_PRELOAD, which the loader ignores for some programs. */
static bool check_program(const char *name, const char *directory, struct problem *problem) {
    bool relative = directory && strchr(name, '/') && *name != '/';
    AUTO_FREE char *located = relative ? format("%s/%s", directory, name) : copy_text(name);
    AUTO_FREE char *path = find_program(located);
    struct stat status;
    if (!path || stat(path, &status) != 0)
        return refuse(problem, EXIT_USAGE, "there is no program %s", name);
    if (access(path, X_OK) != 0)
        return refuse(problem, EXIT_USAGE, "%s is not executable", name);
    if (status.st_mode & (S_ISUID | S_ISGID))
        return refuse(problem, EXIT_CANNOT_TEST,
                      "%s is setuid or setgid, so the runtime cannot be loaded into it", name);
    elf_version(EV_CURRENT);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    GElf_Ehdr header;
    bool is_elf = gelf_getehdr(elf, &header) != NULL, is_static = is_elf && !has_interpreter_segment(elf);
    elf_end(elf);
    close(fd);
    if (is_elf && header.e_machine != GS_ELF_MACHINE)
        return refuse(problem, EXIT_CANNOT_TEST, "%s is not an " GS_PROCESSOR_TITLE " program", name);
    return !is_static || refuse(problem, EXIT_CANNOT_TEST,
                                "%s is statically linked, so the runtime cannot be loaded into it", name);
}

static bool check_script(const struct spec *spec, struct problem *problem) {
    const char *name = spec->words.items[0];
    AUTO_FREE char *path =
        spec->directory && *name != '/' ? format("%s/%s", spec->directory, name) : copy_text(name);
    if (access(path, R_OK) != 0)
        return refuse(problem, EXIT_USAGE, "cannot read %s: %s", name, strerror(errno));
    return is_file(path) ||
           refuse(problem, EXIT_USAGE, "%s is not a file; a scenario's folder goes after --scenario", name);
}

/* The pytest plugin's module stands for one test; pytest_plugin/request.py writes these words. */
static char *name_of(const struct spec *spec) {
    char **words = spec->words.items;
    bool is_a_test = spec->words.count > 2 && strcmp(words[0], "gilstress.pytest_plugin") == 0 &&
                     starts_with(words[1], "--file=") && starts_with(words[2], "--test=");
    return is_a_test ? format("%s::%s", strchr(words[1], '=') + 1, strchr(words[2], '=') + 1)
                     : copy_text(words[0]);
}

bool target_prepare(const struct spec *spec, const char *out, struct target *target,
                    struct problem *problem) {
    *target =
        (struct target){.spec = spec_copy(spec), .name = name_of(spec), .environment = environment_for(spec)};
    if (spec->python && !check_program(spec->python, NULL, problem)) {
        problem->status = EXIT_CANNOT_TEST;
        return false;
    }
    if (spec->kind == TARGET_SCENARIO)
        return scenario_prepare(target, out, problem);
    if (spec->kind == TARGET_IMPORTS) {
        strings_add_all(&target->imports, &spec->words);
        return imports_prepare(target, spec->python, problem);
    }
    if (spec->kind == TARGET_PROGRAM) {
        strings_add_all(&target->arguments, &spec->words);
        return check_program(spec->words.items[0], spec->directory, problem);
    }
    AUTO_FREE char *preload = strings_join(&spec->preload, ",");
    add_runner(&target->arguments, spec->python, target_kind_names[spec->kind]);
    strings_add(&target->arguments, "%s", snapshot_names[spec->snapshot]);
    strings_add(&target->arguments, "%s", preload);
    strings_add_all(&target->arguments, &spec->words);
    return spec->kind != TARGET_SCRIPT || check_script(spec, problem);
}

void target_free(struct target *target) {
    spec_free(&target->spec);
    free(target->name);
    strings_free(&target->arguments);
    strings_free(&target->environment);
    strings_free(&target->imports);
    strings_free(&target->import_path);
}

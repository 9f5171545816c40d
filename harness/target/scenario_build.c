/* Gets a variant what it needs: Debian's packages, and its own native code. */
#include "common/tree.h"
#include "target/scenario.h"

#include <fcntl.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOG_SHOWN 1500 /* bytes from the end of a failed build's output */

static int run_installer(const char *option, const struct strings *packages, char **output) {
    struct strings command = {0};
    AUTO_FREE char *installer = resource_path("install-packages");
    strings_add(&command, "%s", installer);
    strings_add(&command, "%s", option);
    strings_add_all(&command, packages);
    int status = run_program(&command, NULL, NULL, output);
    strings_free(&command);
    return status;
}

struct strings missing_packages(const json_t *variant) {
    struct strings wanted = {0}, missing = {0};
    AUTO_FREE char *output = NULL;
    strings_from_json(json_object_get(variant, "packages"), &wanted);
    if (wanted.count && run_installer("--missing", &wanted, &output) == 0)
        for (char *rest = output, *line; (line = strsep(&rest, "\n"));)
            if (strings_contain(&wanted, line))
                strings_add(&missing, "%s", line);
    strings_free(&wanted);
    return missing;
}

char *build_folder_of(const struct scenario *scenario, const json_t *variant, const char *python,
                      const char *out) {
    const char *cache = getenv("GILSTRESS_CACHE");
    uint64_t key = gs_mix(gs_hash_text(scenario->folder), gs_hash_text(python ? python : ""));
    AUTO_FREE char *folder = cache && scenario->built_in ? copy_text(cache) : format("%s/build", out);
    extend(&folder, "/%s-%06x/%s", scenario->name, (unsigned)key >> 8, variant_text(variant, "name"));
    return absolute_path(folder);
}

/* A hash that changes with any file of the scenario. The output folder may lie inside the scenario's, and
 * does not count. */
static char *source_stamp(const struct scenario *scenario, const char *build_folder) {
    uint64_t sum = 0;
    FTS *tree = fts_open((char *[]){scenario->folder, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    for (FTSENT *entry; tree && (entry = fts_read(tree));) {
        const struct stat *file = entry->fts_statp;
        bool holds_build =
            starts_with(build_folder, entry->fts_path) && build_folder[entry->fts_pathlen] == '/';
        bool unrelated =
            *entry->fts_name == '.' || strcmp(entry->fts_name, "__pycache__") == 0 || holds_build;
        if (entry->fts_info == FTS_D && entry->fts_level > 0 && unrelated)
            fts_set(tree, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_F && !ends_with(entry->fts_name, ".md"))
            sum += gs_mix(gs_hash_text(entry->fts_path),
                          gs_mix(file->st_mtim.tv_sec, file->st_mtim.tv_nsec) + file->st_size);
    }
    if (tree)
        fts_close(tree);
    return format("%016lx\n", sum);
}

bool is_built(const struct scenario *scenario, const json_t *variant, const char *build_folder) {
    if (!json_array_size(json_object_get(variant, "build")))
        return true;
    AUTO_FREE char *path = format("%s/.built", build_folder), *stamp = read_text_file(path);
    AUTO_FREE char *current = source_stamp(scenario, build_folder);
    return stamp && strcmp(stamp, current) == 0;
}

/* Where dpkg cannot say what is missing, a failed build is the first sign of it. */
static char *packages_advice(const json_t *variant) {
    struct strings wanted = {0};
    AUTO_FREE char *dpkg = find_program("dpkg-query");
    strings_from_json(json_object_get(variant, "packages"), &wanted);
    AUTO_FREE char *names = strings_join(&wanted, " ");
    strings_free(&wanted);
    return dpkg || !*names ? copy_text("")
                           : format(" (on Debian its parts come from: sudo apt-get install %s)", names);
}

static bool run_build(const struct scenario *scenario, const json_t *variant, const char *python,
                      const char *build_folder, struct problem *problem) {
    struct strings command = {0}, environment = {0};
    AUTO_FREE char *output = NULL, *stamp = source_stamp(scenario, build_folder);
    AUTO_FREE char *stamp_path = format("%s/.built", build_folder);
    fprintf(stderr, "gilstress: building %s/%s\n", scenario->name, variant_text(variant, "name"));
    remove_tree(build_folder);
    make_folders(build_folder);
    strings_from_json(json_object_get(variant, "build"), &command);
    strings_add(&environment, "GILSTRESS_BUILD_DIR=%s", build_folder);
    strings_add(&environment, "GILSTRESS_PYTHON=%s", python ? python : embedded_interpreter());
    AUTO_FREE char *include = resource_path("include");
    strings_add(&environment, "GILSTRESS_INCLUDE=%s", include);
    int status = run_program(&command, scenario->folder, &environment, &output);
    strings_free(&command);
    strings_free(&environment);
    size_t length = strlen(output);
    AUTO_FREE char *advice = status != 0 ? packages_advice(variant) : NULL;
    if (status != 0)
        return refuse(problem, EXIT_CANNOT_TEST, "its build failed%s:\n%s", advice,
                      output + (length > LOG_SHOWN ? length - LOG_SHOWN : 0));
    return write_text_file(stamp_path, stamp, problem);
}

bool scenario_build(const struct scenario *scenario, const json_t *variant, const char *python,
                    const char *build_folder, struct problem *problem) {
    struct strings missing = missing_packages(variant);
    AUTO_FREE char *names = strings_join(&missing, " ");
    const char *action = is_checkout() ? "--install" : "--offer";
    bool installed = !missing.count || run_installer(action, &missing, NULL) == 0;
    strings_free(&missing);
    if (!installed)
        return refuse(problem, EXIT_CANNOT_TEST, "it needs packages: sudo apt-get install %s", names);
    if (is_built(scenario, variant, build_folder))
        return true;

    /* Shards of one campaign may all get here at once. */
    AUTO_FREE char *parent = format("%.*s", (int)(base_name(build_folder) - build_folder), build_folder);
    int lock = make_folders(parent) ? open(parent, O_RDONLY | O_CLOEXEC) : -1;
    if (lock < 0)
        return refuse(problem, EXIT_CANNOT_TEST, "cannot make the build folder %s: %m", parent);
    flock(lock, LOCK_EX);
    bool built = is_built(scenario, variant, build_folder) ||
                 run_build(scenario, variant, python, build_folder, problem);
    close(lock);
    return built;
}

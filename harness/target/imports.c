/* A target that imports a list of modules, in an order that each run is given. */
#include "target/target.h"

#include <ctype.h>
#include <stdlib.h>

#define MOST_IMPORTS 1000
#define MOST_IN_NAME 5 /* modules that the target's name lists */

static bool is_module_name(const char *name) {
    bool at_start = true;
    for (const unsigned char *c = (const unsigned char *)name; *c; at_start = *c++ == '.')
        if (!(*c >= 0x80 || *c == '_' || isalnum(*c) || (*c == '.' && !at_start)))
            return false;
    return !at_start;
}

static bool check_names(const struct strings *modules, struct problem *problem) {
    if (modules->count > MOST_IMPORTS)
        return refuse(problem, EXIT_USAGE, "at most %d modules can be imported in one search", MOST_IMPORTS);
    for (size_t i = 0; i < modules->count; i++) {
        const char *name = modules->items[i];
        if (!is_module_name(name) || ((ends_with(name, ".py") || ends_with(name, ".so")) && is_file(name)))
            return refuse(problem, EXIT_USAGE, "'%s' is no module name; write it as after `import`", name);
        if (strings_contain(&(struct strings){modules->items, i}, name))
            return refuse(problem, EXIT_USAGE, "the module %s is named twice", name);
    }
    return true;
}

bool imports_prepare(struct target *target, const char *python, struct problem *problem) {
    size_t count = target->imports.count;
    if (target->spec.kind == TARGET_IMPORTS) {
        AUTO_FREE char *names = strings_join(
            &(struct strings){target->imports.items, count < MOST_IN_NAME ? count : MOST_IN_NAME}, " ");
        free(target->name);
        target->name = format("imports %s", names);
        if (count > MOST_IN_NAME)
            extend(&target->name, " and %zu more", count - MOST_IN_NAME);
    }
    if (!check_names(&target->imports, problem) || !check_names(&target->spec.order, problem))
        return false;
    if (target->spec.preload.count)
        return refuse(problem, EXIT_USAGE,
                      "--preload does not go with import orders; name it as one of the modules");
    target->spec.snapshot = SNAPSHOT_NONE;
    target->finalize = target->finalize == FINALIZE_AUTO ? FINALIZE_ALWAYS : target->finalize;
    add_runner(&target->arguments, python, "imports");
    strings_add(&target->arguments, "%zu", target->import_path.count);
    strings_add_all(&target->arguments, &target->import_path);
    return true;
}

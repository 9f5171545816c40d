/* The modules of a binding library share one registry, made of standard containers, if they have the same
 * key. The key leaves out some compiler settings that change their layout; those show in the symbols that a
 * module asks for. */
#include "analysis/hints/hints.h"
#include "analysis/linkage/linkage.h"

#include <stdlib.h>
#include <string.h>

static const struct layout {
    const char *setting, *symbol_prefix;
} layouts[] = {
    {"-D_GLIBCXX_DEBUG", "_ZN11__gnu_debug"},
    {"-D_GLIBCXX_USE_CXX11_ABI=0", "_ZNSs"},
};

static bool was_built_with(const struct linkage *linkage, size_t library, const struct layout *layout) {
    for (size_t i = 0; i < linkage->binding_count; i++)
        if (linkage->bindings[i].user == library &&
            starts_with(linkage->bindings[i].symbol, layout->symbol_prefix))
            return true;
    return false;
}

static void compare_layouts(struct link_analysis *analysis, const struct registry *registry,
                            const size_t *sharers, size_t count, const struct layout *layout) {
    struct strings with = {0}, without = {0};
    bool failed_there = false;
    for (size_t i = 0; i < count; i++) {
        strings_add(was_built_with(analysis->linkage, sharers[i], layout) ? &with : &without, "%s",
                    library_name(analysis, sharers[i]));
        failed_there |=
            failing_frame(analysis, analysis->linkage->libraries[sharers[i]].path, registry->passes) != NULL;
    }
    AUTO_FREE char *odd = name_some(&with), *others = name_some(&without);
    if (with.count && without.count) {
        add_fact(analysis, registry->library, "built with %s: %s; without it: %s", layout->setting, odd,
                 others);
        if (failed_there && !analysis->told.cause)
            analysis->told.cause =
                format("These modules share %s's internals, and disagree on the layout of the "
                       "containers in them, because %s "
                       "was built with %s. %s",
                       registry->library, odd, layout->setting, registry->layout_advice);
    }
    strings_free(&with);
    strings_free(&without);
}

static void tell_sharers(struct link_analysis *analysis, const struct registry *registry, const char *key,
                         const size_t *sharers, size_t count) {
    const char *words = analysis->finding->last_words;
    struct strings names = {0};
    for (size_t i = 0; i < count; i++)
        strings_add(&names, "%s", library_name(analysis, sharers[i]));
    AUTO_FREE char *all = name_some(&names);
    strings_free(&names);
    add_fact(analysis, registry->library, "%s %s %s", all, count > 1 ? "share" : "alone has", key);
    if (count > 1 && words && strstr(words, registry->duplicate[0]) &&
        strstr(words, registry->duplicate[1]) && !analysis->told.cause)
        analysis->told.cause = format("%s share %s's registry of types, which takes each C++ type once. %s",
                                      all, registry->library, registry->duplicate_advice);
    for (size_t i = 0; i < LENGTH(layouts); i++)
        compare_layouts(analysis, registry, sharers, count, &layouts[i]);
}

static void tell_registry(struct link_analysis *analysis, const struct registry *registry) {
    size_t total = analysis->linkage->library_count;
    AUTO_FREE char **keys = allocate(total * sizeof *keys);
    AUTO_FREE size_t *sharers = allocate(total * sizeof *sharers);
    for (size_t i = 0; i < total; i++)
        if (analysis->linkage->libraries[i].import)
            keys[i] = library_string(&analysis->linkage->libraries[i], registry->key_prefix);
    for (size_t first = 0; first < total; first++) {
        AUTO_FREE char *key = copy_text(keys[first]);
        size_t count = 0;
        for (size_t i = first; key && i < total; i++)
            if (keys[i] && strcmp(keys[i], key) == 0) {
                sharers[count++] = i;
                free(keys[i]);
                keys[i] = NULL;
            }
        if (count)
            tell_sharers(analysis, registry, key, sharers, count);
    }
}

void tell_registries(struct link_analysis *analysis) {
    for (const struct registry *registry = registries; registry->library; registry++)
        tell_registry(analysis, registry);
}

/* pybind11 modules with the same key share one registry, which is made of standard containers. The key leaves
 * out some compiler settings that change their layout; those show in the symbols that a module asks for. */
#include "analysis/linkage.h"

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

static void compare_layouts(struct clash_inquiry *inquiry, const size_t *sharers, size_t count,
                            const struct layout *layout) {
    struct strings with = {0}, without = {0};
    bool failed_there = false;
    for (size_t i = 0; i < count; i++) {
        strings_add(was_built_with(inquiry->linkage, sharers[i], layout) ? &with : &without, "%s",
                    library_name(inquiry, sharers[i]));
        failed_there |=
            failing_frame(inquiry, inquiry->linkage->libraries[sharers[i]].path, "pybind11::") != NULL;
    }
    AUTO_FREE char *odd = name_some(&with), *others = name_some(&without);
    if (with.count && without.count) {
        add_fact(inquiry, "pybind11", "built with %s: %s; without it: %s", layout->setting, odd, others);
        if (failed_there && !inquiry->told.cause)
            inquiry->told.cause =
                format("These modules share pybind11's internals, and disagree on the layout of the "
                       "containers in them, because %s "
                       "was built with %s. Build them alike, or give it a PYBIND11_BUILD_ABI of its own.",
                       odd, layout->setting);
    }
    strings_free(&with);
    strings_free(&without);
}

static void tell_sharers(struct clash_inquiry *inquiry, const char *key, const size_t *sharers,
                         size_t count) {
    const char *words = inquiry->finding->last_words;
    struct strings names = {0};
    for (size_t i = 0; i < count; i++)
        strings_add(&names, "%s", library_name(inquiry, sharers[i]));
    AUTO_FREE char *all = name_some(&names);
    strings_free(&names);
    add_fact(inquiry, "pybind11", "%s %s %s", all, count > 1 ? "share" : "alone has", key);
    if (count > 1 && words && strstr(words, "generic_type: ") && strstr(words, "is already registered") &&
        !inquiry->told.cause)
        inquiry->told.cause =
            format("%s share pybind11's registry of types, which takes each C++ type once. Bind that type "
                   "with py::module_local(), or put it in a namespace of its own.",
                   all);
    for (size_t i = 0; i < LENGTH(layouts); i++)
        compare_layouts(inquiry, sharers, count, &layouts[i]);
}

void tell_pybind11(struct clash_inquiry *inquiry) {
    size_t total = inquiry->linkage->library_count;
    AUTO_FREE char **keys = allocate(total * sizeof *keys);
    AUTO_FREE size_t *sharers = allocate(total * sizeof *sharers);
    for (size_t i = 0; i < total; i++)
        if (inquiry->linkage->libraries[i].import)
            keys[i] = pybind11_key(&inquiry->linkage->libraries[i]);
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
            tell_sharers(inquiry, key, sharers, count);
    }
}

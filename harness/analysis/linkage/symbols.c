/* Finds symbols that were bound to the wrong copy. A library, or one that was loaded with it, defines the
 * symbol, but the loader bound it to a library from an earlier dlopen(). */
#include "analysis/linkage/linkage.h"

#include <libiberty/demangle.h>
#include <stdlib.h>
#include <string.h>

#define MOST_PAIRS 5 /* of libraries that are told; the rest are only counted */

struct pair {
    size_t user, supplier;
    struct strings symbols; /* demangled */
    char *failed_in;        /* the one of them that is on the failing stack, or NULL */
};

static bool is_taken_over(const struct link_analysis *analysis, const struct binding *binding) {
    struct library *libraries = analysis->linkage->libraries;
    const struct library *user = &libraries[binding->user], *supplier = &libraries[binding->supplier];
    if (!user->import || !supplier->import || user->root == supplier->root ||
        is_allocator_symbol(binding->symbol) || is_system_module(base_name(supplier->path)))
        return false;
    for (size_t i = 0; i < analysis->linkage->library_count; i++)
        if (libraries[i].root == user->root && library_defines(&libraries[i], binding->symbol))
            return true;
    return false;
}

/* The failure is inside the supplier's definition, and the user is further out on the same stack. */
static bool failed_in(const struct link_analysis *analysis, const struct pair *pair, const char *function) {
    const struct library *libraries = analysis->linkage->libraries;
    const struct frame *callee = failing_frame(analysis, libraries[pair->supplier].path, function);
    const struct frame *caller = callee ? failing_frame(analysis, libraries[pair->user].path, NULL) : NULL;
    return caller && caller > callee && strcmp(callee->function, function) == 0;
}

static void add_symbol(const struct link_analysis *analysis, struct pair *pair, const char *symbol) {
    AUTO_FREE char *demangled = cplus_demangle(symbol, DMGL_AUTO);
    const char *name = demangled ? demangled : symbol;
    if (!pair->failed_in && failed_in(analysis, pair, name))
        pair->failed_in = copy_text(name);
    /* Every C++ library has its copies of the standard templates, and they would crowd out the rest. */
    if (!strstr(name, "std::") && !strstr(name, "__gnu_cxx::") && !strings_contain(&pair->symbols, name))
        strings_add(&pair->symbols, "%s", name);
}

static char *describe_cause(const struct link_analysis *analysis, const struct pair *pair) {
    const char *user = library_name(analysis, pair->user), *supplier = library_name(analysis, pair->supplier);
    bool global = analysis->linkage->libraries[pair->supplier].global;
    return format(
        "%s has its own %s, but its call was bound to the one in %s%s, and fails in there. Build them with "
        "-fvisibility=hidden, or rename one of the two%s.",
        user, pair->failed_in, supplier, global ? ", which was loaded earlier with RTLD_GLOBAL" : "",
        global ? ", or load it with RTLD_LOCAL" : "");
}

void tell_symbols(struct link_analysis *analysis) {
    const struct linkage *linkage = analysis->linkage;
    AUTO_FREE struct pair *pairs = NULL;
    size_t count = 0, shown = 0;
    for (const struct binding *binding = linkage->bindings;
         binding < linkage->bindings + linkage->binding_count; binding++) {
        if (!is_taken_over(analysis, binding))
            continue;
        size_t at = 0;
        while (at < count && (pairs[at].user != binding->user || pairs[at].supplier != binding->supplier))
            at++;
        if (at == count)
            *APPEND(pairs, count) = (struct pair){.user = binding->user, .supplier = binding->supplier};
        add_symbol(analysis, &pairs[at], binding->symbol);
    }
    for (size_t i = 0; i < count; i++) {
        struct pair *pair = &pairs[i];
        AUTO_FREE char *symbols = name_some(&pair->symbols);
        if (pair->failed_in || (pair->symbols.count && shown++ < MOST_PAIRS))
            add_fact(analysis, "symbols", "%s gets from %s, in the place of its own: %s",
                     library_name(analysis, pair->user), library_name(analysis, pair->supplier),
                     *symbols ? symbols : pair->failed_in);
        if (pair->failed_in && !analysis->told.cause)
            analysis->told.cause = describe_cause(analysis, pair);
        strings_free(&pair->symbols);
        free(pair->failed_in);
    }
    if (shown > MOST_PAIRS)
        add_fact(analysis, "symbols", "and so for %zu more pair%s of libraries", shown - MOST_PAIRS,
                 plural(shown - MOST_PAIRS));
}

/* Which library supplies malloc, free, new and delete to which. */
#include "analysis/linkage/linkage.h"

#include <stdlib.h>
#include <string.h>

enum { MALLOC, FREE, NEW, DELETE, FUNCTIONS };
static const char *const function_names[FUNCTIONS] = {"malloc", "free", "new", "delete"};

static int function_of(const char *symbol) {
    if (starts_with(symbol, "_Znwm") || starts_with(symbol, "_Znam"))
        return ends_with(symbol, "mPv") ? -1 : NEW; /* placement new allocates nothing */
    if (starts_with(symbol, "_ZdlPv") || starts_with(symbol, "_ZdaPv"))
        return ends_with(symbol, "PvS_") ? -1 : DELETE;
    return strcmp(symbol, "malloc") == 0 ? MALLOC : strcmp(symbol, "free") == 0 ? FREE : -1;
}

bool is_allocator_symbol(const char *symbol) {
    return function_of(symbol) >= 0;
}

static bool is_cpp_runtime(const char *name) {
    return starts_with(name, "libstdc++") || starts_with(name, "libc++");
}

/* The libraries loaded by the imports that get `function` from `supplier`. */
static struct strings users_of(const struct link_analysis *analysis, size_t supplier, int function) {
    const struct linkage *linkage = analysis->linkage;
    struct strings users = {0};
    for (const struct binding *binding = linkage->bindings;
         binding < linkage->bindings + linkage->binding_count; binding++) {
        const char *user = library_name(analysis, binding->user);
        if (binding->supplier == supplier && binding->user != supplier &&
            linkage->libraries[binding->user].import && function_of(binding->symbol) == function &&
            !strings_contain(&users, user))
            strings_add(&users, "%s", user);
    }
    return users;
}

/* Functions with the same users share a line. */
static void tell_supplier(struct link_analysis *analysis, size_t supplier) {
    char *users[FUNCTIONS];
    for (int function = 0; function < FUNCTIONS; function++) {
        struct strings names = users_of(analysis, supplier, function);
        users[function] = name_some(&names);
        strings_free(&names);
    }
    for (int first = 0; first < FUNCTIONS; first++) {
        AUTO_FREE char *functions = copy_text(function_names[first]);
        for (int other = first + 1; other < FUNCTIONS && *users[first]; other++)
            if (strcmp(users[first], users[other]) == 0) {
                extend(&functions, ", %s", function_names[other]);
                *users[other] = 0;
            }
        if (*users[first])
            add_fact(analysis, "memory", "%s supplies %s to %s", library_name(analysis, supplier), functions,
                     users[first]);
        free(users[first]);
    }
}

/* Whether the library is an allocator that an import loaded. It then has a heap of its own, but came too late
 * to serve the whole process. */
static bool is_late_allocator(struct link_analysis *analysis, size_t index) {
    struct library *library = &analysis->linkage->libraries[index];
    return library->import && !is_cpp_runtime(library_name(analysis, index)) &&
           library_defines(library, "malloc");
}

/* Finds a library on the failing stack that allocates from another heap than that of `allocator`, which is
 * freeing on that stack. */
static const struct binding *find_other_heap(struct link_analysis *analysis, size_t allocator) {
    const struct linkage *linkage = analysis->linkage;
    for (const struct binding *binding = linkage->bindings;
         binding < linkage->bindings + linkage->binding_count; binding++) {
        const struct library *user = &linkage->libraries[binding->user];
        int function = function_of(binding->symbol);
        if ((function == NEW || function == MALLOC) && binding->supplier != allocator &&
            binding->user != allocator && user->import && !is_cpp_runtime(base_name(user->path)) &&
            failing_frame(analysis, user->path, NULL))
            return binding;
    }
    return NULL;
}

static void blame(struct link_analysis *analysis, size_t allocator) {
    const struct library *library = &analysis->linkage->libraries[allocator];
    const char *name = library_name(analysis, allocator), *root = library_name(analysis, library->root);
    const struct binding *other =
        failing_frame(analysis, library->path, NULL) ? find_other_heap(analysis, allocator) : NULL;
    struct strings users = users_of(analysis, allocator, DELETE);
    int function = users.count ? DELETE : FREE;
    if (!users.count)
        users = users_of(analysis, allocator, FREE);
    AUTO_FREE char *names = name_some(&users);
    if (other && users.count && !analysis->told.cause)
        analysis->told.cause =
            format("There are two heaps. %s gets %s from %s, but %s supplies %s to %s, and that is where it "
                   "fails. Build %s "
                   "without that allocator, or else give it to the whole process with LD_PRELOAD.",
                   library_name(analysis, other->user), function_names[function_of(other->symbol)],
                   library_name(analysis, other->supplier), name, function_names[function], names, root);
    strings_free(&users);
}

void tell_allocators(struct link_analysis *analysis) {
    const struct linkage *linkage = analysis->linkage;
    AUTO_FREE bool *supplies = allocate(linkage->library_count * sizeof *supplies);
    for (size_t i = 0; i < linkage->binding_count; i++)
        supplies[linkage->bindings[i].supplier] |= is_allocator_symbol(linkage->bindings[i].symbol);
    for (size_t i = 0; i < linkage->library_count; i++) {
        if (supplies[i])
            tell_supplier(analysis, i);
        if (supplies[i] && is_late_allocator(analysis, i))
            blame(analysis, i);
    }
}

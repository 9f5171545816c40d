/* Which rows of the table a finding has the evidence for. */
#include "analysis/hints/hints.h"

#include <string.h>

static bool faults_in(const struct finding *finding, const char *function) {
    const struct frames *native = finding->thread_count ? &finding->threads->stack.native : NULL;
    return native && native->count && has_function(&(struct frames){native->items, 1}, function);
}

static bool passes(const struct finding *finding, const char *function) {
    for (size_t i = 0; i < finding->thread_count; i++)
        if (has_function(&finding->threads[i].stack.native, function))
            return true;
    return false;
}

static bool waits_for(const struct finding *finding, const char *awaited) {
    for (size_t i = 0; i < finding->cycle_length; i++)
        if (strstr(finding->cycle[i].awaited, awaited))
            return true;
    return false;
}

void add_hints(struct finding *finding, const char *detail) {
    for (const struct hint *hint = hints; hint->advice; hint++)
        if (hint->kind == finding->kind && (!hint->faults_in || faults_in(finding, hint->faults_in)) &&
            (!hint->passes || passes(finding, hint->passes)) &&
            (!hint->detail || starts_with(detail, hint->detail)) &&
            (!hint->waits_for || waits_for(finding, hint->waits_for)))
            extend(&finding->cause, "%s%s", finding->cause ? " " : "", hint->advice);
}

bool is_library_source(const char *file) {
    for (const char *const *part = library_sources; *part; part++)
        if (strstr(file, *part))
            return true;
    return false;
}

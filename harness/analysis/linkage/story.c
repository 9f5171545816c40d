/* The story of a failed import order. Each way in which libraries interfere has a file, which lists what the
 * loader did, and names a cause only if the failure's own stack or last words point at that fact. */
#include "analysis/linkage/linkage.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define MOST_NAMES 4 /* in one list, so that a fact fits on a line or two */
#define MOST_LOADS 4 /* libraries told for one import, not counting those with unusual flags */

void add_fact(struct link_analysis *analysis, const char *topic, const char *fact, ...) {
    struct story_line *line = APPEND(analysis->told.story, analysis->told.story_count);
    va_list arguments;
    va_start(arguments, fact);
    line->action = format_list(fact, arguments);
    va_end(arguments);
    line->thread = copy_text(topic);
    line->place = copy_text("");
}

const char *library_name(const struct link_analysis *analysis, size_t library) {
    return base_name(analysis->linkage->libraries[library].path);
}

char *name_some(const struct strings *names) {
    size_t shown = names->count <= MOST_NAMES + 1 ? names->count : MOST_NAMES;
    char *text = strings_join(&(struct strings){names->items, shown}, ", ");
    if (shown < names->count)
        extend(&text, " and %zu more", names->count - shown);
    return text;
}

/* The loader knows a library by the name of a link, libx.so.4, and a stack by that of its file,
 * libx.so.4.5.1. */
static bool is_same_library(const char *path, const char *module) {
    AUTO_FREE char *real = realpath(path, NULL);
    return strcmp(base_name(path), module) == 0 || (real && strcmp(base_name(real), module) == 0);
}

const struct frame *failing_frame(const struct link_analysis *analysis, const char *library,
                                  const char *function) {
    if (!analysis->finding->thread_count)
        return NULL;
    const struct frames *frames = &analysis->finding->threads[0].stack.native;
    for (const struct frame *frame = frames->items; frame < frames->items + frames->count; frame++)
        if ((!function || (frame->function && strstr(frame->function, function))) &&
            (!library || is_same_library(library, frame->module)))
            return frame;
    return NULL;
}

static void tell_load(struct link_analysis *analysis, size_t root) {
    const struct linkage *linkage = analysis->linkage;
    const struct library *library = &linkage->libraries[root];
    struct strings brought = {0};
    for (size_t i = 0; i < linkage->library_count; i++)
        if (i != root && linkage->libraries[i].root == root)
            strings_add(&brought, "%s", library_name(analysis, i));
    AUTO_FREE char *names = name_some(&brought);
    add_fact(analysis, "load", "%s: %s (%s%s, bound %s)%s%s", library->import, library_name(analysis, root),
             library->global ? "RTLD_GLOBAL" : "RTLD_LOCAL", library->deep ? ", RTLD_DEEPBIND" : "",
             library->lazy ? "lazily" : "now", brought.count ? ", and with it " : "", names);
    strings_free(&brought);
}

static void tell_loads(struct link_analysis *analysis, const char *module) {
    size_t shown = 0, hidden = 0;
    for (size_t i = 0; i < analysis->linkage->library_count; i++) {
        const struct library *library = &analysis->linkage->libraries[i];
        if (library->root != i || !library->import || strcmp(library->import, module) != 0)
            continue;
        bool notable = library->global || library->deep || failing_frame(analysis, library->path, NULL);
        if (notable || (!strstr(library->path, "/lib-dynload/") && shown++ < MOST_LOADS))
            tell_load(analysis, i);
        else
            hidden++;
    }
    if (hidden)
        add_fact(analysis, "load", "%s: %zu other librar%s, with RTLD_LOCAL", module, hidden,
                 hidden == 1 ? "y" : "ies");
}

void tell_linkage(struct linkage *linkage, const struct strings *order, const char *reversed,
                  struct finding *finding) {
    static void (*const kinds[])(struct link_analysis *) = {tell_allocators, tell_registries, tell_symbols};
    struct link_analysis analysis = {.linkage = linkage, .finding = finding};
    struct finding *told = &analysis.told;
    AUTO_FREE char *names = strings_join(order, ", ");
    add_fact(&analysis, "order", "import %s%s%s%s", names, reversed ? "   (" : "", reversed ? reversed : "",
             reversed ? ")" : "");
    for (size_t i = 0; i < order->count; i++)
        tell_loads(&analysis, order->items[i]);
    for (size_t i = 0; i < LENGTH(kinds); i++)
        kinds[i](&analysis);

    for (size_t i = 0; i < finding->story_count; i++)
        *APPEND(told->story, told->story_count) = finding->story[i];
    free(finding->story);
    finding->story = told->story;
    finding->story_count = told->story_count;
    if (told->cause) {
        if (finding->cause)
            extend(&told->cause, "\n%s", finding->cause);
        free(finding->cause);
        finding->cause = told->cause;
    }
}

#include "analysis/story/names.h"

#include "analysis/story/story.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>

#define SPACE " \t"
#define DOTTED_NAME "([A-Za-z_][][A-Za-z0-9_.]*)"

/* The lines of the frame's file, up to the frame's own. Empty if there are not that many. */
static struct strings lines_up_to(const struct frame *frame) {
    AUTO_FREE char *source = frame->file && *frame->file == '/' ? read_source(frame->file) : NULL;
    struct strings lines = {0};
    for (char *rest = source, *line; (int)lines.count < frame->line && (line = strsep(&rest, "\n"));)
        strings_add(&lines, "%.*s", (int)strcspn(line, "\r"), line);
    if ((int)lines.count != frame->line)
        strings_free(&lines);
    return lines;
}

/* The class around the last line; with `directly`, only if no second function lies between the two. */
static char *enclosing_class(const struct strings *lines, bool directly) {
    size_t indent = SIZE_MAX, functions = 0;
    for (size_t i = lines->count; i-- && indent;) {
        size_t depth = strspn(lines->items[i], SPACE);
        const char *text = lines->items[i] + depth;
        bool opens_function = starts_with(text, "def ") || starts_with(text, "async def ");
        if (depth >= indent || (!opens_function && !starts_with(text, "class ") && indent != SIZE_MAX))
            continue;
        if (starts_with(text, "class "))
            return directly && functions != 1 ? NULL
                                              : format("%.*s", (int)strcspn(text + 6, "[(: "), text + 6);
        functions += opens_function;
        indent = depth;
    }
    return NULL;
}

char *qualified_function(const struct frame *frame) {
    struct strings lines = lines_up_to(frame);
    AUTO_FREE char *class = enclosing_class(&lines, true);
    AUTO_FREE char *name = format("%s%s%s", class ? class : "", class ? "." : "", frame->function);
    strings_free(&lines);
    return printable(name);
}

char *library_of(const struct frame *frame) {
    const char *installed = frame->file ? strstr(frame->file, "-packages/") : NULL;
    if (!installed && (frame->own || frame->module))
        return NULL;
    const char *name = installed ? strchr(installed, '/') + 1 : strstr(frame->file, "/lib/python3");
    if (!installed)
        name = name && strchr(name + strlen("/lib/"), '/') ? strchr(name + strlen("/lib/"), '/') + 1 : NULL;
    return name ? format("%.*s", (int)strcspn(name, "/."), name) : copy_text("the standard library");
}

bool is_plumbing(const struct frame *frame) {
    return !frame->own && frame->file &&
           (ends_with(frame->file, "/threading.py") || ends_with(frame->file, "/queue.py") ||
            strstr(frame->file, "/concurrent/futures/") || ends_with(frame->file, "/asyncio/base_events.py"));
}

/* The one lock that a line takes, or NULL. */
static char *lock_in_line(const char *line) {
    static const char *const patterns[] = {"^[ \t]*with +" DOTTED_NAME "( +as +[A-Za-z0-9_]+)? *:",
                                           DOTTED_NAME "\\.(acquire|__enter__)\\("};
    char *name = NULL;
    for (size_t i = 0; i < LENGTH(patterns) && !name; i++) {
        regex_t pattern;
        regmatch_t parts[2];
        if (regcomp(&pattern, patterns[i], REG_EXTENDED) != 0)
            continue;
        if (regexec(&pattern, line, LENGTH(parts), parts, 0) == 0)
            name = format("%.*s", parts[1].rm_eo - parts[1].rm_so, line + parts[1].rm_so);
        regfree(&pattern);
    }
    return name;
}

static bool is_assigned_at_top(const struct strings *lines, const char *name) {
    size_t length = strcspn(name, ".[");
    for (size_t i = 0; i < lines->count; i++) {
        const char *line = lines->items[i];
        if (strncmp(line, name, length) == 0 && strchr("=:", line[length + strspn(line + length, SPACE)]))
            return true;
    }
    return false;
}

char *lock_variable(const struct frames *python) {
    const struct frame *frame = python->items, *end = frame + python->count;
    /* A condition takes its lock on behalf of its caller. */
    while (frame < end && is_plumbing(frame) && strcmp(frame->function, "__enter__") == 0)
        frame++;
    if (frame == end)
        return NULL;
    struct strings lines = lines_up_to(frame);
    AUTO_FREE char *name = lines.count ? lock_in_line(lines.items[lines.count - 1]) : NULL;
    bool is_attribute = name && (starts_with(name, "self.") || starts_with(name, "cls."));
    AUTO_FREE char *owner = is_attribute                               ? enclosing_class(&lines, false)
                            : name && is_assigned_at_top(&lines, name) ? library_of(frame)
                                                                       : NULL;
    strings_free(&lines);
    AUTO_FREE char *whole =
        owner ? format("%s.%s", owner, is_attribute ? strchr(name, '.') + 1 : name) : NULL;
    return name ? printable(whole ? whole : name) : NULL;
}

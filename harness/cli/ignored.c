/* The entries of --ignore. One that no failure can have would never match, so it is refused. */
#include "cli/options.h"
#include "common/inputs.h"
#include "protocol/names.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"
#define NO_BREAK_SPACE "\xc2\xa0" /* which text has that was copied from a web page */
#define ID_LABEL "Id"             /* what stands before an Id in our report */
#define FINGERPRINT_DIGITS 6      /* after the @ */
#define LONGEST_QUOTED 200        /* bytes of a wrong entry that a message repeats */

/* A line's first word, or its second if it was pasted with the label. The rest of the line is a remark.
 * Empty for a blank line or a comment. */
static char *entry_of(const char *text) {
    AUTO_FREE char *copy = format("%.*s", (int)strcspn(text, "#\r\n"), text);
    for (char *space = copy; (space = strstr(space, NO_BREAK_SPACE));)
        memset(space, ' ', strlen(NO_BREAK_SPACE));
    const char *line = copy;
    line += strspn(line, BLANKS);
    size_t label = strlen(ID_LABEL), gap = starts_with(line, ID_LABEL) ? strspn(line + label, BLANKS) : 0;
    if (gap && line[label + gap])
        line += label + gap;
    return format("%.*s", (int)strcspn(line, BLANKS), line);
}

/* Why the entry is neither a signature nor a fingerprint; NULL if it may be one. */
static const char *flaw_of(const char *entry) {
    size_t kind_length = strcspn(entry, ":@");
    AUTO_FREE char *name = format("%.*s", (int)kind_length, entry);
    int kind = gs_name_index(gs_failure_names, GS_FAIL_KINDS, name);
    const char *at = strrchr(entry, '@');
    if (kind < 0)
        return "it does not begin with a kind of failure, such as exception or deadlock";
    if (entry[kind_length] != ':' &&
        (kind == GS_FAIL_EXCEPTION || kind == GS_FAIL_CRASH || kind == GS_FAIL_EXIT_STATUS))
        return "it is only a kind of failure, and the rest is missing";
    if (strpbrk(entry, "<>"))
        return "no Id has < or > in it";
    if (at && !strchr(at, ':') &&
        (strlen(at + 1) != FINGERPRINT_DIGITS || strspn(at + 1, "0123456789abcdef") != FINGERPRINT_DIGITS))
        return "six digits from 0-9 and a-f must follow the @";
    return NULL;
}

static void add_lines(struct strings *ignored, const char *path, const char *lines) {
    unsigned number = 1;
    for (const char *line = lines; *line; number++) {
        AUTO_FREE char *entry = entry_of(line);
        if (*entry && flaw_of(entry))
            die(EXIT_USAGE, "--ignore: %s:%u: '%.*s' cannot be an Id: %s", path, number, LONGEST_QUOTED,
                entry, flaw_of(entry));
        if (*entry)
            strings_add(ignored, "%s", entry);
        line += strcspn(line, "\r\n");
        line += starts_with(line, "\r\n") ? 2 : *line != 0;
    }
}

void add_ignored(struct strings *ignored, const char *text) {
    AUTO_FREE char *lines = read_text_file(text);
    if (lines) {
        add_input("the --ignore file", text);
        add_lines(ignored, text, lines);
        return;
    }
    if (errno == EILSEQ)
        die(EXIT_USAGE, "--ignore: %s has a NUL byte in it. Save it as text in UTF-8", text);
    AUTO_FREE char *why_no_file = format("%m"), *entry = entry_of(text);
    if (flaw_of(entry))
        die(EXIT_USAGE, "--ignore: '%s' cannot be an Id: %s. Nor can it be read as a file: %s", text,
            flaw_of(entry), why_no_file);
    add_lines(ignored, "its argument", text);
}

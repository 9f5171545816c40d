/* Keeps text from the program under test from being read as markup. */
#include "report/report.h"

#include <string.h>

/* A parser turns a line break or a tab in an attribute into a space, unless it is escaped. */
static const char *const special_characters[] = {[IN_ELEMENT] = "&<>", [IN_ATTRIBUTE] = "&<>\"\n\t"};
static const char *const entities[] = {
    ['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;", ['"'] = "&quot;", ['\n'] = "&#10;", ['\t'] = "&#9;"};

char *escape_markup(const char *text, enum markup_place place) {
    /* XML has no way to write most control characters, or bytes that are not UTF-8. */
    AUTO_FREE char *safe = printable(text);
    char *escaped;
    size_t size;
    FILE *out = begin_text(&escaped, &size);
    for (const char *rest = safe; *rest;) {
        size_t plain = strcspn(rest, special_characters[place]);
        fwrite(rest, 1, plain, out);
        rest += plain;
        if (*rest)
            fputs(entities[(unsigned char)*rest++], out);
    }
    end_text(out);
    return escaped;
}

/* The values that options take, checked. */
#include "cli/options.h"
#include "protocol/names.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

uint64_t whole_number(int key, const char *text, uint64_t least, uint64_t most) {
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    if (*text < '0' || *text > '9' || *end || errno || value < least || value > most)
        die(EXIT_USAGE, "--%s takes a whole number from %lu to %lu, not '%s'", option_name(key), least, most,
            text);
    return value;
}

double real_number(int key, const char *text, bool zero_allowed) {
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !(value >= 0 && value <= 1e9) || (value == 0 && !zero_allowed))
        die(EXIT_USAGE, "--%s takes a number %s 0, not '%s'", option_name(key),
            zero_allowed ? "from" : "above", text);
    return value;
}

int choice(int key, const char *text, const char *const *names, size_t count) {
    int index = gs_name_index(names, count, text);
    AUTO_FREE char *known = NULL;
    for (size_t i = 0; i < count; i++)
        extend(&known, "%s%s", !i ? "" : i + 1 < count ? ", " : " or ", names[i]);
    if (index < 0)
        die(EXIT_USAGE, "--%s takes %s, not '%s'", option_name(key), known, text);
    return index;
}

void number_pair(int key, const char *text, char separator, unsigned pair[2]) {
    const char *middle = strchr(text, separator);
    if (!middle)
        die(EXIT_USAGE, "--%s takes two numbers with '%c' between them, not '%s'", option_name(key),
            separator, text);
    AUTO_FREE char *first = format("%.*s", (int)(middle - text), text);
    pair[1] = whole_number(key, middle + 1, key == SHARD, 1000000);
    pair[0] = whole_number(key, first, key == SHARD, key == SHARD ? pair[1] : 1000000);
}

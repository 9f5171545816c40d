/* JSON files, and strings in JSON. Declared in files.h.
 *
 * Jansson's tree can be eighty times the size of its text, so a limit on the size of a file does not keep
 * memory modest. We count what Jansson allocates, and stop giving it text when that is out of proportion. */
#include "common/files.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#define MEGABYTE ((size_t)1 << 20)
/* Any small file may take this much, whatever it holds. */
#define MEMORY_FOR_ANY_FILE (8 * MEGABYTE)
/* Our densest file is a long replay. It takes 9 bytes of memory for each of its own, or 13 without spaces. */
#define MEMORY_PER_BYTE 14
/* A little more than the longest replay takes, with GS_MAX_OVERRIDES entries of the greatest size. */
#define MOST_MEMORY (384 * MEGABYTE)
#define MALLOC_OVERHEAD sizeof(size_t) /* glibc's header of each block */

/* What this thread has allocated for Jansson since it began to read a file, less what it has freed. */
static _Thread_local ptrdiff_t memory_in_use;

static void *counted_malloc(size_t size) {
    void *memory = checked_memory(malloc(size));
    memory_in_use += (ptrdiff_t)(malloc_usable_size(memory) + MALLOC_OVERHEAD);
    return memory;
}

static void counted_free(void *memory) {
    memory_in_use -= (ptrdiff_t)(malloc_usable_size(memory) + MALLOC_OVERHEAD);
    free(memory);
}

__attribute__((constructor)) static void count_allocations(void) {
    json_set_alloc_funcs(counted_malloc, counted_free);
}

struct reading {
    FILE *file;
    size_t bytes;
    enum { WITHIN_LIMITS, TOO_LONG, TOO_DENSE, TOO_MANY_VALUES } limit;
    int error;
};

/* Jansson calls this for each kilobyte. Returning 0 ends the text. */
static size_t read_more(void *buffer, size_t size, void *data) {
    struct reading *reading = data;
    size_t length = fread(buffer, 1, size, reading->file), mark = strlen(BYTE_ORDER_MARK);
    if (ferror(reading->file))
        reading->error = errno;
    if (!reading->bytes && length >= mark && memcmp(buffer, BYTE_ORDER_MARK, mark) == 0)
        memset(buffer, ' ', mark);
    reading->bytes += length;
    if (reading->bytes > LARGEST_INPUT)
        reading->limit = TOO_LONG;
    else if (memory_in_use > (ptrdiff_t)(MEMORY_FOR_ANY_FILE + MEMORY_PER_BYTE * reading->bytes))
        reading->limit = TOO_DENSE;
    else if (memory_in_use > (ptrdiff_t)MOST_MEMORY)
        reading->limit = TOO_MANY_VALUES;
    return reading->limit || reading->error ? 0 : length;
}

json_t *read_json_file(const char *path, const char *what, struct problem *problem) {
    struct reading reading = {.file = fopen(path, "re")};
    if (!reading.file) {
        refuse(problem, EXIT_USAGE, "cannot read the %s %s: %m", what, path);
        return NULL;
    }
    json_error_t error;
    memory_in_use = 0;
    json_t *value = json_load_callback(read_more, &reading, JSON_REJECT_DUPLICATES, &error);
    fclose(reading.file);
    if (reading.error)
        refuse(problem, EXIT_USAGE, "cannot read the %s %s: %s", what, path, strerror(reading.error));
    else if (reading.limit == TOO_LONG)
        refuse(problem, EXIT_USAGE, "the %s %s is too large: the limit is %zu MB", what, path,
               LARGEST_INPUT / MEGABYTE);
    else if (reading.limit == TOO_DENSE)
        refuse(problem, EXIT_USAGE,
               "the %s %s has too many values for its size: the limit is %zu MB of memory, and %d bytes more "
               "for each byte read",
               what, path, MEMORY_FOR_ANY_FILE / MEGABYTE, MEMORY_PER_BYTE);
    else if (reading.limit == TOO_MANY_VALUES)
        refuse(problem, EXIT_USAGE, "the %s %s has too many values: the limit is %zu MB of memory", what,
               path, MOST_MEMORY / MEGABYTE);
    else if (!value)
        refuse(problem, EXIT_USAGE, "%s is not a whole %s: line %d: %s", path, what, error.line, error.text);
    else
        return value;
    json_decref(value);
    return NULL;
}

bool write_json_file(const char *path, const json_t *value, struct problem *problem) {
    AUTO_FREE char *text = checked_memory(json_dumps(value, JSON_INDENT(1) | JSON_REAL_PRECISION(6)));
    extend(&text, "\n");
    return write_text_file(path, text, problem);
}

json_t *json_text(const char *text) {
    AUTO_FREE char *safe = text ? printable(text) : NULL;
    return safe ? json_string(safe) : json_null();
}

json_t *json_from_strings(const struct strings *list) {
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++) {
        json_t *exact = json_string(list->items[i]);
        json_array_append_new(array, exact ? exact : json_text(list->items[i]));
    }
    return array;
}

bool strings_from_json(const json_t *array, struct strings *list) {
    size_t index;
    const json_t *item;
    json_array_foreach (array, index, item) {
        if (!json_is_string(item))
            return false;
        strings_add(list, "%s", json_string_value(item));
    }
    return !array || json_is_array(array);
}

#include "common/util.h"

#include <locale.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <wchar.h>

atomic_bool interrupted;

static void *checked(void *memory) {
    if (!memory) {
        fputs("gilstress: out of memory\n", stderr);
        exit(EXIT_CANNOT_TEST);
    }
    return memory;
}

char *format_list(const char *pattern, va_list arguments) {
    char *text;
    return checked(vasprintf(&text, pattern, arguments) < 0 ? NULL : text);
}

#define FORMAT_REST(pattern)                          \
    ({                                                \
        va_list arguments;                            \
        va_start(arguments, pattern);                 \
        char *made = format_list(pattern, arguments); \
        va_end(arguments);                            \
        made;                                         \
    })

void die(enum exit_status status, const char *message, ...) {
    char *text = FORMAT_REST(message), *safe = printable(text);
    fprintf(stderr, "gilstress: %s\n", safe);
    free(text);
    free(safe);
    exit(status);
}

bool refuse(struct problem *problem, enum exit_status status, const char *message, ...) {
    char *text = FORMAT_REST(message);
    free(problem->message);
    *problem = (struct problem){status, text};
    return false;
}

void *allocate(size_t size) {
    return checked(calloc(1, size ? size : 1));
}

void *duplicate(const void *data, size_t size) {
    return size ? memcpy(allocate(size), data, size) : NULL;
}

/* The capacity is the count rounded up to a power of two. */
void *append_item(void *items, size_t *count, size_t size) {
    char *array;
    memcpy(&array, items, sizeof array);
    if ((*count & (*count - 1)) == 0)
        array = checked(reallocarray(array, *count ? 2 * *count : 1, size));
    memcpy(items, &array, sizeof array);
    return memset(array + (*count)++ * size, 0, size);
}

char *copy_text(const char *text) {
    return text ? checked(strdup(text)) : NULL;
}

char *format(const char *pattern, ...) {
    return FORMAT_REST(pattern);
}

void extend(char **text, const char *pattern, ...) {
    char *more = FORMAT_REST(pattern), *whole = format("%s%s", *text ? *text : "", more);
    free(more);
    free(*text);
    *text = whole;
}

void free_indirect(void *pointer) {
    free(*(void **)pointer);
}

bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *text, const char *suffix) {
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

char *printable(const char *text) {
    static _Atomic(locale_t) utf8;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t previous = uselocale(utf8);
    char *safe = copy_text(text), *out = safe;
    for (const char *end = text + strlen(text); text < end;) {
        wchar_t c = 0;
        size_t length = mbrtowc(&c, text, end - text, &(mbstate_t){0});
        bool valid = length <= 4 && c <= 0x10ffff;
        bool control = (c < ' ' && c != '\n' && c != '\t') || (c >= 0x7f && c < 0xa0) || (c | 1) == 0xffff;
        out = valid && !control ? mempcpy(out, text, length) : mempcpy(out, "?", 1);
        text += valid ? length : 1;
    }
    *out = 0;
    uselocale(previous);
    return safe;
}

char *shell_quote(const char *word) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%";
    if (*word && !word[strspn(word, plain)])
        return copy_text(word);
    char *quoted = allocate(4 * strlen(word) + 3), *out = stpcpy(quoted, "'");
    for (; *word; word++)
        out = *word == '\'' ? stpcpy(out, "'\\''") : mempcpy(out, word, 1);
    *out = '\'';
    return quoted;
}

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void strings_add(struct strings *list, const char *pattern, ...) {
    char *text = FORMAT_REST(pattern);
    list->items = checked(reallocarray(list->items, list->count + 2, sizeof *list->items));
    list->items[list->count++] = text;
    list->items[list->count] = NULL;
}

void strings_add_all(struct strings *list, const struct strings *more) {
    for (size_t i = 0; i < more->count; i++)
        strings_add(list, "%s", more->items[i]);
}

bool strings_contain(const struct strings *list, const char *text) {
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

static int compare_texts(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void strings_sort(struct strings *list) {
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, compare_texts);
}

char *strings_join(const struct strings *list, const char *separator) {
    char *text = copy_text("");
    for (size_t i = 0; i < list->count; i++)
        extend(&text, "%s%s", i ? separator : "", list->items[i]);
    return text;
}

void strings_free(struct strings *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strings){0};
}

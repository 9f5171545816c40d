#include "common/util.h"

#include "common/limits.h"

#include <errno.h>
#include <locale.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <wchar.h>

atomic_bool interrupted;
const char *const expectation_names[] = {"clean", "failure", "any"};

void *checked_memory(void *memory) {
    if (!memory) {
        fprintf(stderr, "gilstress: out of memory%s\n", limits_behind(ENOMEM).text);
        exit(EXIT_CANNOT_TEST);
    }
    return memory;
}

char *format_list(const char *pattern, va_list arguments) {
    char *text;
    return checked_memory(vasprintf(&text, pattern, arguments) < 0 ? NULL : text);
}

#define FORMAT_REST(pattern)                          \
    ({                                                \
        va_list arguments;                            \
        va_start(arguments, pattern);                 \
        char *made = format_list(pattern, arguments); \
        va_end(arguments);                            \
        made;                                         \
    })

static void print_error(const char *message, va_list arguments) {
    struct limit_remark remark = limits_behind(strstr(message, "%m") ? errno : 0);
    char *text = format_list(message, arguments), *safe = printable(text);
    fprintf(stderr, "gilstress: %s%s\n", safe, remark.text);
    free(safe);
    free(text);
}

void complain(const char *message, ...) {
    va_list arguments;
    va_start(arguments, message);
    print_error(message, arguments);
    va_end(arguments);
}

void die(enum exit_status status, const char *message, ...) {
    va_list arguments;
    va_start(arguments, message);
    print_error(message, arguments);
    va_end(arguments);
    exit(status);
}

bool refuse(struct problem *problem, enum exit_status status, const char *message, ...) {
    char *text = FORMAT_REST(message);
    free(problem->message);
    *problem = (struct problem){status, text};
    return false;
}

void *allocate(size_t size) {
    return checked_memory(calloc(1, size ? size : 1));
}

void *duplicate(const void *data, size_t size) {
    return size ? memcpy(allocate(size), data, size) : NULL;
}

/* The capacity is the count rounded up to a power of two. */
void *append_item(void *items, size_t *count, size_t size) {
    char *array;
    memcpy(&array, items, sizeof array);
    if ((*count & (*count - 1)) == 0)
        array = checked_memory(reallocarray(array, *count ? 2 * *count : 1, size));
    memcpy(items, &array, sizeof array);
    return memset(array + (*count)++ * size, 0, size);
}

char *copy_text(const char *text) {
    return text ? checked_memory(strdup(text)) : NULL;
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

FILE *begin_text(char **text, size_t *size) {
    return checked_memory(open_memstream(text, size));
}

void end_text(FILE *stream) {
    bool failed = ferror(stream);
    if (fclose(stream) != 0 || failed)
        checked_memory(NULL);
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
    list->items = checked_memory(reallocarray(list->items, list->count + 2, sizeof *list->items));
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
    char *text;
    size_t size;
    FILE *out = begin_text(&text, &size);
    for (size_t i = 0; i < list->count; i++)
        fprintf(out, "%s%s", i ? separator : "", list->items[i]);
    end_text(out);
    return text;
}

void strings_free(struct strings *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strings){0};
}

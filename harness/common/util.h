/* Small things that all of the supervisor uses. Running out of memory ends the process. */
#ifndef GS_COMMON_UTIL_H
#define GS_COMMON_UTIL_H

#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

enum exit_status {
    EXIT_AS_EXPECTED = 0,
    EXIT_UNEXPECTED = 1,
    EXIT_USAGE = 2,
    EXIT_CANNOT_TEST = 125,
    EXIT_INTERRUPTED = 130,
};

/* What counts as success for a target. */
enum expectation { EXPECT_CLEAN, EXPECT_FAILURE, EXPECT_ANY, EXPECT_UNSTATED };
extern const char *const expectation_names[EXPECT_UNSTATED];

/* Why something could not be done, in words for the user. */
struct problem {
    enum exit_status status;
    char *message;
};

#define PRINTF_LIKE(n) __attribute__((format(printf, n, (n) + 1)))
#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define AUTO_FREE __attribute__((cleanup(free_indirect)))

/* Adds a zeroed item to a growing array, and gives its address. */
#define APPEND(items, count) \
    ((__typeof__(items))append_item(&(items), &(count), sizeof(__typeof__(*(items)))))
void *append_item(void *items, size_t *count, size_t size);

/* Set by SIGINT, SIGTERM and SIGHUP. */
extern atomic_bool interrupted;

/* These two print an error. If `message` has %m, they also name any `ulimit` that can explain it. */
PRINTF_LIKE(1) void complain(const char *message, ...);
PRINTF_LIKE(2) _Noreturn void die(enum exit_status status, const char *message, ...);
/* Fills `problem` and returns false. */
PRINTF_LIKE(3) bool refuse(struct problem *problem, enum exit_status status, const char *message, ...);

/* Returns its argument, or ends the process if that is NULL. */
void *checked_memory(void *memory);
void *allocate(size_t size); /* zeroed */
void *duplicate(const void *data, size_t size);
char *copy_text(const char *text); /* NULL stays NULL */
PRINTF_LIKE(1) char *format(const char *pattern, ...);
char *format_list(const char *pattern, va_list arguments);
/* Appends to a string from malloc(), which may be NULL. */
PRINTF_LIKE(2) void extend(char **text, const char *pattern, ...);
/* A stream that writes to memory. After end_text(), `*text` is a string from malloc(). */
FILE *begin_text(char **text, size_t *size);
void end_text(FILE *stream);
void free_indirect(void *pointer);

bool starts_with(const char *text, const char *prefix);
bool ends_with(const char *text, const char *suffix);
const char *base_name(const char *path);
const char *plural(uint64_t count);
/* Valid UTF-8 with no control character but newline and tab: anything else becomes '?'. */
char *printable(const char *text);
/* As one word for a POSIX shell. */
char *shell_quote(const char *word);
double seconds_now(void);

/* Owns its strings. `items` ends with NULL, unless it is NULL. */
struct strings {
    char **items;
    size_t count;
};
PRINTF_LIKE(2) void strings_add(struct strings *list, const char *pattern, ...);
void strings_add_all(struct strings *list, const struct strings *more);
bool strings_contain(const struct strings *list, const char *text);
void strings_sort(struct strings *list);
char *strings_join(const struct strings *list, const char *separator);
void strings_free(struct strings *list);

#endif

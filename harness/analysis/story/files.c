/* What a story takes from outside the log: the program's output, and its source. */
#include "common/files.h"
#include "analysis/story/story.h"

#include <string.h>
#include <sys/stat.h>

#define LAST_WORDS_SEARCHED (16 << 10) /* bytes at the end of standard error; a sanitizer's report fits */
#define LONGEST_LAST_WORDS 300         /* bytes, so that a summary stays a few lines long */
#define LARGEST_SOURCE (8 << 20)       /* bytes; a larger file is generated, and nobody reads it */

/* The last line on standard error, unless a runtime that prints a long report has a line that sums it up. */
char *find_last_words(const struct outcome *outcome) {
    static const char *const leads[] = {"SUMMARY: ", "Fatal Python error: ", "what():  ", "panicked at "};
    AUTO_FREE char *text = read_tail(outcome->output[1], LAST_WORDS_SEARCHED);
    const char *line = NULL;
    for (size_t i = 0; !line && i < LENGTH(leads); i++)
        line = strstr(text, leads[i]);
    for (size_t end = strlen(text); end && strchr("\r\n ", text[end - 1]);)
        text[--end] = 0;
    if (!line)
        line = strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;
    size_t length = strcspn(line, "\r\n");
    return length ? format("%.*s", length < LONGEST_LAST_WORDS ? (int)length : LONGEST_LAST_WORDS, line)
                  : NULL;
}

/* The program chooses these paths, so anything but a plain file is passed over: pipes, devices, and the files
 * of /proc, which have no size. */
char *read_source(const char *path) {
    struct stat status;
    bool plain = stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
                 status.st_size <= LARGEST_SOURCE;
    char *text = plain ? read_text_file(path) : NULL;
    /* Python and the C compilers also end a line at a carriage return that stands alone. */
    for (char *end = text; end && (end = strchr(end, '\r')); end++)
        *end = end[1] == '\n' ? '\r' : '\n';
    return text;
}

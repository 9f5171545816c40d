/* What went wrong in child processes before the run failed. A parent often fails only because it has noticed.
 *
 * multiprocessing and its like catch a child's exception, print it, and exit with a status. So the exception
 * is taken from what the child had last written to standard error when it exited. */
#include "analysis/story/story.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_TOLD 3
#define ERRORS_SEARCHED (64 << 10) /* bytes before the exit; a deep traceback fits */
#define LONGEST_MESSAGE 200        /* bytes, so that a line of the story stays a line or two */
#define HEADING "Traceback (most recent call last):\n"

static const char *next_line(const char *line) {
    const char *end = strchr(line, '\n');
    return end ? end + 1 : line + strlen(line);
}

/* Reads a line of the form `  File "name", line 12 in function`, and adds it as the innermost frame. */
static void add_frame(struct frames *frames, const struct gs_channel *channel, const char *line) {
    char *file = NULL, *function = NULL;
    int number;
    // NOLINTNEXTLINE(cert-err34-c): a number that is out of range only makes a wrong line
    if (sscanf(line, "  File \"%m[^\"\n]\", line %d, in %m[^\n]", &file, &number, &function) == 3) {
        APPEND(frames->items, frames->count);
        memmove(frames->items + 1, frames->items, (frames->count - 1) * sizeof *frames->items);
        *frames->items = (struct frame){.function = printable(function),
                                        .file = printable(file),
                                        .line = number,
                                        .own = gs_is_own_python_file(channel, file)};
    }
    free(file);
    free(function);
}

/* The message of the last traceback in `text`, whose frames go into `frames`; or NULL. */
static char *parse_traceback(const struct gs_channel *channel, const char *text, struct frames *frames) {
    const char *line = NULL;
    for (const char *found = text; (found = strstr(found, HEADING)); found++)
        line = found;
    if (!line)
        return NULL;
    for (line = next_line(line); *line == ' '; line = next_line(line))
        add_frame(frames, channel, line);
    size_t length = strcspn(line, "\r\n");
    AUTO_FREE char *message = format("%.*s", length < LONGEST_MESSAGE ? (int)length : LONGEST_MESSAGE, line);
    return length ? printable(message) : NULL;
}

/* The end of what was written to standard error between two exits. */
static char *read_errors(const struct failed_run *run, uint64_t start, uint64_t end) {
    start = end - start > ERRORS_SEARCHED ? end - ERRORS_SEARCHED : start;
    char *text = allocate(ERRORS_SEARCHED + 1);
    if (start < end && pread(run->outcome->output[1], text, end - start, (off_t)start) < 0)
        *text = 0;
    return text;
}

void tell_failed_children(struct failed_run *run) {
    const struct gs_exit_record *exit;
    uint64_t start = 0;
    unsigned told = 0;
    FOR_EACH_RECORD (exit, run->channel, GS_REC_EXIT) {
        bool is_late = run->failure->head.size && order_of(run, exit) > order_of(run, run->failure);
        if (is_late || told == MOST_TOLD)
            break;
        AUTO_FREE char *errors = read_errors(run, start < exit->errors_end ? start : 0, exit->errors_end);
        start = exit->errors_end ? exit->errors_end : start;
        if (exit->head.process == run->failure->head.process)
            continue;
        struct stack stack = {0};
        AUTO_FREE char *message = parse_traceback(run->channel, errors, &stack.python);
        told++;
        if (!message) {
            tell(run, order_of(run, exit), exit->thread, NULL, "exits with status %d", exit->status);
            stack_free(&stack);
            continue;
        }
        tell(run, order_of(run, exit), exit->thread, &stack, "raises %.*s, and exits with status %d",
             (int)strcspn(message, ":"), message, exit->status);
        AUTO_FREE char *name = thread_name(run, exit->thread);
        extend(&run->finding.last_words, "%searlier, in %s: %s", run->finding.last_words ? "; " : "", name,
               message);
        *APPEND(run->finding.threads, run->finding.thread_count) =
            (struct thread_view){.id = exit->thread,
                                 .name = copy_text(name),
                                 .state = format("raised %s", message),
                                 .stack = stack};
    }
}

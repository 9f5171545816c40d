#include "report/report.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static bool shown;

void show_progress(const char *label, const char *activity, uint64_t runs, double seconds) {
    struct winsize size = {0};
    const char *terminal = getenv("TERM");
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || (terminal && strcmp(terminal, "dumb") == 0))
        return;
    AUTO_FREE char *line = format("%s  %s  %lu run%s  %.1f s", label, activity, runs, plural(runs), seconds);
    AUTO_FREE char *safe = printable(line);
    size_t length = strlen(safe), room = size.ws_col ? size.ws_col - 1u : 79;
    /* It must stay one line, and must not begin inside a character. */
    for (char *c = safe; (c = strpbrk(c, "\n\t"));)
        *c = ' ';
    const char *end = length > room ? safe + length - room : safe;
    while ((*end & 0xc0) == 0x80)
        end++;
    fprintf(stderr, "\r%s\033[K", end);
    shown = true;
}

void clear_progress(void) {
    if (shown)
        fputs("\r\033[K", stderr);
    shown = false;
}

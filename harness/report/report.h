/* Results for people and for machines. A format reads a struct result and nothing else. */
#ifndef GS_REPORT_H
#define GS_REPORT_H

#include "common/files.h"
#include "findings/finding.h"

/* formats.c: each is an option that takes a file's name. */
struct report_format {
    const char *name, *help;
    char *(*render)(const struct result *result);
    bool draws_timelines;
};
#define MOST_REPORT_FORMATS 8
extern const struct report_format report_formats[MOST_REPORT_FORMATS + 1]; /* ends with a NULL name */

char *render_html(const struct result *result);
char *render_trace(const struct result *result);
char *render_junit(const struct result *result);

/* Why the result is not that of a whole campaign; NULL if it is. */
char *describe_incompleteness(const struct result *result);
/* Why the finding has no timeline, or what its timeline lacks; NULL if it is whole. */
const char *timeline_note(const struct result *result, const struct finding *finding);

/* markup.c: any bytes as XML or HTML that shows them as text. An attribute must stand in double quotes. */
enum markup_place { IN_ELEMENT, IN_ATTRIBUTE };
char *escape_markup(const char *text, enum markup_place place);

/* text.c */
void print_target(FILE *out, const struct target_result *target, bool strict);
/* "name/variant". */
char *target_label(const char *name, const char *variant);
/* Our headline and the program's last words, on one line. */
char *finding_summary(const struct finding *finding);
/* The story and the cause. */
char *finding_explanation(const struct finding *finding);
char *replay_command(const struct finding *finding);

/* types.c: the table of an audit. `note` may be NULL. */
void print_type_table(FILE *out, const struct result *result, const char *note);

/* progress.c: one line on a terminal, and nothing elsewhere. */
void show_progress(const char *label, const char *activity, uint64_t runs, double seconds);
void clear_progress(void);

/* json.c */
#define RESULT_FORMAT 1
json_t *frames_to_json(const struct frames *frames);
json_t *result_to_json(const struct result *result);

#endif

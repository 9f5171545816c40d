/* Result files, read back and put together. docs/ci.md says how the shards of a campaign share its runs. */
#ifndef GS_REPORT_RESULT_FILE_H
#define GS_REPORT_RESULT_FILE_H

#include "report/report.h"

#define MOST_SHARDS 1000000

/* result_file.c. Takes any bytes. If it fails, `result` is left empty; else give it to result_free(). */
bool result_read(const char *path, struct result *result, struct problem *problem);

/* merge.c */
/* One result from the files of a campaign's shards, in any order. Free it even if this fails. */
bool result_merge(const struct strings *paths, struct result *merged, struct problem *problem);
/* Which shards are lost or were cut short, as sentences; NULL if the campaign is whole. */
char *describe_gaps(const struct result *merged);
/* A failure stands whatever is missing. Without one, a campaign with gaps has proved nothing. */
enum exit_status merged_status(const struct result *merged);

#endif

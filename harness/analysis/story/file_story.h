/* The words for a race on a file. */
#ifndef GS_ANALYSIS_STORY_FILE_STORY_H
#define GS_ANALYSIS_STORY_FILE_STORY_H

#include "analysis/files/file_accesses.h"
#include "findings/finding.h"

/* Adds the conflict between two of `accesses`, which were logged with stacks. `own` is that of the thread
 * that was stalled. Returns what happened, in sentences. */
char *add_file_conflict(struct finding *finding, const struct gs_channel *channel,
                        const struct file_accesses *accesses, const struct file_access *own,
                        const struct file_access *other, bool verified);

#endif

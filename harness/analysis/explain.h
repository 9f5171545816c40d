/* From the outcome of a failed run to a finding. */
#ifndef GS_ANALYSIS_EXPLAIN_H
#define GS_ANALYSIS_EXPLAIN_H

#include "analysis/story/symbols.h"
#include "findings/finding.h"

/* The kind, signature, fingerprint and headline. It is quick enough to do for every failure. */
struct finding finding_identify(const struct outcome *outcome);
/* All that identifying gives, and the story, the cause and the stacks. They are best from a traced run. */
struct finding finding_explain(const struct outcome *outcome);
/* Whether the run failed with `id` as its signature or its fingerprint. */
bool fails_with(const struct outcome *outcome, const char *id);

/* tally.c: adds the counts, notes and warnings of one run. Lock orders are left out, as they take several
 * runs. */
void tally_run(struct target_result *result, const struct outcome *outcome);

/* Makes finding_explain() give timelines and excerpts from now on. Without it they cost nothing. */
void want_timelines(void);
/* Replaces the finding's timeline with that of another trace of the same run, begun at `retrace_from`. */
void finding_retrace(struct finding *finding, const struct outcome *outcome);
/* Adds to the timeline and the excerpts what experiments have found since the finding was explained. */
void show_race(struct finding *finding);

#endif

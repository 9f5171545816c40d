/* From runs that were ended at an access to the words that a report has for a conflict. */
#ifndef GS_ANALYSIS_INSPECTION_H
#define GS_ANALYSIS_INSPECTION_H

#include "analysis/conflicts/suspects.h"
#include "findings/finding.h"
#include "protocol/outcome.h"

/* `outcome` is that of a run with an inspection at the access; it may have missed it. `what` may be NULL.
 * Otherwise it gets a name for the suspect's memory, unless this run gives none that is better. */
struct memory_name {
    char *text;
    enum { NAMELESS, NAMED_BY_LIBRARY, NAMED_BY_OBJECT, NAMED_EXACTLY } quality;
};
struct access_view view_access(const struct outcome *outcome, const struct suspect *suspect,
                               const struct suspect_access *access, struct memory_name *what);
/* The same for a run that was ended at the allocation of the suspect's block. All zero if it missed that. */
struct access_view view_allocation(const struct outcome *outcome, const struct suspect *suspect);

/* A verified suspect at one end of a preemption's window. */
struct verified_edge {
    struct suspect suspect;
    size_t preemption, conflict; /* indices, into the schedule and the finding's conflicts */
    int side;
};
/* Gives the finding a cause from its first conflict, which is `best`. The window's other end may be NULL. */
void blame_conflict(struct finding *finding, const struct verified_edge *best,
                    const struct verified_edge *opposite);

#endif

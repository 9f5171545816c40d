/* Describes a conflict in native memory for a report. An inspection ends a run at one of the two accesses, so
 * that the stacks, the registers and the memory can be read there. */
#ifndef GS_ANALYSIS_INSPECTION_H
#define GS_ANALYSIS_INSPECTION_H

#include "analysis/conflicts/suspects.h"
#include "findings/finding.h"
#include "protocol/outcome.h"

/* A name for a piece of memory. Of two names, the one with the higher quality is kept. */
struct memory_name {
    char *text;
    enum { NAMELESS, NAMED_BY_LIBRARY, NAMED_BY_OBJECT, NAMED_EXACTLY } quality;
};
/* `outcome` is that of a run with an inspection at the access, which it may have missed. Unless `what` is
 * NULL, it gets this run's name for the suspect's memory if that is better than the one that it has. */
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

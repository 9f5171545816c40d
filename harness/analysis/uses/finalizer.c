/* What a finalizer used that the code which it interrupted was in the middle of using. */
#include "analysis/story/names.h"
#include "analysis/uses/uses.h"

#include <stdlib.h>
#include <string.h>

#define NEARBY 40 /* records on each side of the collection that count as the interrupted work */

/* Two native methods of one name may share state even on different objects, as ContextVar.set() does. */
static bool interferes(const struct uses *uses, use_ref own, use_ref inner, use_ref collection) {
    bool is_same_call = own->kind == GS_USE_CALL && inner->kind == GS_USE_CALL &&
                        own->count == collection->count &&
                        strcmp(value_of(uses, own), value_of(uses, inner)) == 0;
    return is_same_call || is_conflict(own, inner);
}

/* Whether the interrupted work is inside its use of the thing, or comes back to it. */
static bool is_unfinished(const struct uses *uses, use_ref own, use_ref collection, size_t end) {
    if (own->count == collection->count || own->locks)
        return true;
    for (size_t i = end; i < uses->count && i < end + NEARBY; i++)
        if (uses->items[i]->thread == own->thread && is_same_thing(uses->items[i], own))
            return true;
    return false;
}

static void report(struct finding *finding, const struct uses *uses, use_ref own, use_ref inner,
                   use_ref collection) {
    forget_race(finding);
    struct conflict_view *conflict = APPEND(finding->conflicts, finding->conflict_count);
    *conflict = (struct conflict_view){.accesses = {view_use(uses, own), view_use(uses, inner)}};
    AUTO_FREE char *what = own->kind == GS_USE_CALL ? format("%s.%s", name_of(uses, own), value_of(uses, own))
                                                    : copy_text(name_of(uses, own));
    conflict->what = printable(what);
    finding->race.kind = RACE_REENTERED;
    add_step(finding, uses, own, false);
    add_step(finding, uses, inner, false);
    struct stack interrupted = {.python = parse_python_frames(uses->channel, collection->python)};
    AUTO_FREE char *place = describe_place(&interrupted);
    AUTO_FREE char *facts =
        format("A collection starts at %s, in the middle of the use of %s. It runs a finalizer, "
               "which comes to %s. Without that collection, the failure is gone.",
               place, conflict->what, conflict->accesses[1].where);
    set_cause_of_race(finding, facts, NULL);
    stack_free(&interrupted);
}

bool explain_finalizer(struct finding *finding, const struct uses *uses, size_t mark) {
    struct gs_use_record collection = *uses->items[mark];
    size_t start = mark + 1, end;
    while (start < uses->count && !uses->items[start]->collecting)
        start++;
    for (end = start; end < uses->count; end++)
        if (uses->items[end]->thread == collection.thread && !uses->items[end]->collecting)
            break;
    /* The mark may have been logged from inside the finalizer. The last use outside it is the interrupted
     * one. */
    for (size_t i = start, seen = 0; i-- && seen < NEARBY;) {
        use_ref own = uses->items[i];
        if (own->thread != collection.thread || own->kind > GS_USE_CALL)
            continue;
        if (!seen++) {
            collection.python = own->python;
            collection.count =
                own->kind == GS_USE_CALL && own->count + 1 >= collection.count ? own->count : 0;
        }
        for (size_t j = start; j < end; j++) {
            use_ref inner = uses->items[j];
            if (inner->thread == own->thread && interferes(uses, own, inner, &collection) &&
                is_unfinished(uses, own, &collection, end)) {
                report(finding, uses, own, inner, &collection);
                return true;
            }
        }
    }
    return false;
}

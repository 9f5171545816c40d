/* Places a finding's window, and the arrow between the two accesses of its first conflict, in its timeline.
 */
#include "analysis/timeline/builder.h"

#include <string.h>

static bool is_on(const struct timeline *timeline, size_t position, const char *thread) {
    return strcmp(timeline->lanes[timeline->moments[position].lane].name, thread) == 0;
}

/* The thread's event in that stretch whose stack is most like the access's, or 0. */
static uint32_t nearest_event(const struct timeline *timeline, uint32_t start, uint32_t end,
                              const struct access_view *access) {
    uint32_t best = 0;
    size_t best_depth = 0;
    for (uint32_t i = start; i < end; i++) {
        if (!is_on(timeline, i, access->thread))
            continue;
        size_t depth =
            1 + spanning_depth(&timeline->stacks[timeline->moments[i].stack].python, &access->stack.python);
        if (depth > best_depth) {
            best = i;
            best_depth = depth;
        }
    }
    return best;
}

static uint32_t next_turn(const struct timeline *timeline, uint32_t position) {
    uint32_t lane = timeline->moments[position].lane, end = position;
    while (end < timeline->moment_count && timeline->moments[end].lane == lane)
        end++;
    while (end + 1 < timeline->moment_count && timeline->moments[end].lane != lane)
        end++;
    return end < timeline->moment_count ? end : position;
}

void mark_race(struct finding *finding) {
    struct timeline *timeline = finding->timeline;
    for (uint32_t start = timeline && finding->conflict_count ? timeline->moment_count : 0; start--;) {
        const struct access_view *accesses = finding->conflicts->accesses;
        const char *preempted = finding->race.window.thread;
        bool own_is_first = is_on(timeline, start, accesses[0].thread);
        if (timeline->moments[start].kind != MOMENT_FORCED ||
            (preempted && !is_on(timeline, start, preempted)) ||
            (!own_is_first && !is_on(timeline, start, accesses[1].thread)))
            continue;
        uint32_t end = next_turn(timeline, start), lane = timeline->moments[start].lane;
        uint32_t other = nearest_event(timeline, start + 1, end + 1, &accesses[own_is_first]);
        if (!other || timeline->moments[other].lane == lane)
            continue;
        struct mark own = {lane, own_is_first ? start : end}, others = {timeline->moments[other].lane, other};
        timeline->race =
            (struct race_marks){{lane, start}, end, own_is_first ? own : others, own_is_first ? others : own};
        return;
    }
}

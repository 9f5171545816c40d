/* The uses on each side of a preemption that could be an end of its window. */
#include "analysis/story/names.h"
#include "analysis/uses/uses.h"

#include <stdlib.h>

#define MOST_LOOKED_AT \
    1500 /* of the thread's own records on one side, as each is compared with the whole gap */

int weight_of(const struct uses *uses, use_ref use) {
    struct stack stack = {.python = parse_python_frames(uses->channel, use->python)};
    const struct frame *top = stack.python.items;
    int weight = !top || is_plumbing(top) ? PLUMBING_WEIGHT : top->own ? OWN_WEIGHT : LIBRARY_WEIGHT;
    stack_free(&stack);
    return weight;
}

struct gap gap_at(const struct uses *uses, size_t mark, bool is_in_call) {
    struct gap gap = {uses, mark, mark + 1, is_in_call, 0};
    use_ref preemption = uses->items[mark];
    for (; gap.end < uses->count; gap.end++) {
        use_ref use = uses->items[gap.end];
        if (use->thread == preemption->thread && use->kind < GS_USE_FORCED)
            break;
        gap.locks |= use->locks & ~preemption->locks;
    }
    return gap;
}

/* The first conflicting use in the gap. A write tells more than a read, and one item more than the whole. */
static use_ref partner_of(const struct gap *gap, use_ref own) {
    use_ref best = NULL;
    int best_rank = 0;
    for (size_t i = gap->start; i < gap->end; i++) {
        use_ref other = gap->uses->items[i];
        int rank = 1 + (other->kind == GS_USE_WRITE) + 2 * (other->key == own->key);
        if (is_conflict(own, other) && rank > best_rank) {
            best = other;
            best_rank = rank;
        }
    }
    return best;
}

/* The last position before the use at which its thread holds no lock that the others want. */
static uint64_t position_before(const struct uses *uses, size_t index, uint64_t locks) {
    use_ref use = uses->items[index], first_locked = use;
    for (size_t i = index; (use->locks & locks) && i--;) {
        if (uses->items[i]->thread != use->thread)
            continue;
        if (!(uses->items[i]->locks & locks))
            return first_locked->count - 1;
        first_locked = uses->items[i];
    }
    return use->count;
}

static uint64_t position_after(const struct uses *uses, size_t index, const struct gap *gap) {
    use_ref use = uses->items[index];
    uint64_t locks = gap->locks;
    for (size_t i = index; (use->locks & locks) && i < uses->count; i++)
        if (uses->items[i]->thread == use->thread && !(uses->items[i]->locks & locks))
            return uses->items[i]->count + (uses->items[i]->kind == GS_USE_FORCED && gap->is_in_call);
    return use->count + 1;
}

static int rank_of(const struct edge *edge) {
    use_ref own = edge->own;
    return !edge->other ? 0
                        : 4 * weight_of(edge->uses, own) + 2 * (own->key != 0) + (own->kind != GS_USE_CALL);
}

static void consider(struct edges *edges, const struct gap *gap, const struct uses *uses, size_t index,
                     bool all) {
    use_ref own = uses->items[index];
    struct edge edge = {uses, own, partner_of(gap, own), 0, 0};
    if (own->kind > GS_USE_CALL || (!edge.other && !all))
        return;
    edge.before = position_before(uses, index, gap->locks);
    edge.after = position_after(uses, index, gap);
    struct edge *last = edges->count ? &edges->items[edges->count - 1] : NULL;
    if (!last || last->before != edge.before)
        *APPEND(edges->items, edges->count) = edge;
    else if (rank_of(&edge) > rank_of(last))
        *last = edge;
}

struct edges edges_before(const struct gap *gap, bool all) {
    struct edges edges = {0};
    uint32_t thread = gap->uses->items[gap->start]->thread;
    for (size_t i = gap->start, seen = 0; i-- && seen < MOST_LOOKED_AT;)
        if (gap->uses->items[i]->thread == thread && ++seen)
            consider(&edges, gap, gap->uses, i, all);
    return edges;
}

struct edges edges_after(const struct gap *gap, const struct uses *unhindered) {
    struct edges edges = {0};
    use_ref preemption = gap->uses->items[gap->start];
    for (size_t i = 0, seen = 0; i < unhindered->count && seen < MOST_LOOKED_AT; i++) {
        use_ref use = unhindered->items[i];
        if (use->thread == preemption->thread && use->count >= preemption->count + gap->is_in_call && ++seen)
            consider(&edges, gap, unhindered, i, false);
    }
    return edges;
}

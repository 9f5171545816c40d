/* Finds the window of a race in Python code, and the uses at its ends.
 *
 * The preemption is slid outwards, past one use after another, until the run passes. A use is verified if the
 * run fails with the thread preempted on one side of its instruction, and passes with it preempted on the
 * other. Those two runs differ only in whether that use comes before or after what the other threads do. */
#include "verdict/reduce.h"
#include "verdict/shadow.h"

#include <stdlib.h>

#define MOST_PREEMPTIONS 3               /* the last ones, which are nearest to the failure */
#define RUN_UP 4000                      /* instructions before a preemption from which uses are logged */
#define GOOD_ENOUGH (2 * LIBRARY_WEIGHT) /* A window with two such ends is not likely to be bettered. */

struct slide {
    const struct shadowed *shadowed;
    size_t index; /* of the preemption */
    const struct edges *edges;
    bool is_earlier;
};

static enum trial try_at(const struct slide *slide, uint64_t count) {
    if (interrupted)
        return TRIAL_UNKNOWN;
    struct outcome outcome = run_moved(slide->shadowed, slide->index, count, (struct gs_shadow){0});
    if (outcome_failed(&outcome))
        return outcome_complete(&outcome) ? TRIAL_FAILS : TRIAL_UNKNOWN;
    return made_moved(slide->shadowed, slide->index, count, &outcome) ? TRIAL_PASSES : TRIAL_UNKNOWN;
}

static enum trial try_past(const void *data, size_t index) {
    const struct slide *slide = data;
    const struct edge *edge = &slide->edges->items[index];
    return try_at(slide, slide->is_earlier ? edge->before : edge->after);
}

/* Takes over the edges, and gives the one at which the window ends, if there is one. */
static struct edge find_end(struct slide slide, struct edges edges, struct window *window) {
    struct edge found = {0};
    slide.edges = &edges;
    size_t index = find_first_pass(edges.count, try_past, &slide);
    if (index != SIZE_MAX) {
        const struct edge *edge = &edges.items[index];
        const struct gap *gap = &window->gap;
        enum trial within = try_at(&slide, slide.is_earlier ? edge->after : edge->before);
        window->in_call |= within == TRIAL_PASSES && slide.is_earlier && edge->other && gap->is_in_call &&
                           edge->own->kind == GS_USE_CALL &&
                           edge->own->count == gap->uses->items[gap->start]->count;
        if (within == TRIAL_FAILS || window->in_call)
            found = *edge;
    }
    free(edges.items);
    return found;
}

/* The uses from shortly before an override on; with `removed`, in a run without it. Empty unless the run
 * fails with the override and passes without it. */
static struct uses record(const struct shadowed *shadowed, size_t index, bool removed) {
    uint64_t count = shadowed->counts[index];
    struct gs_shadow shadow = {.is_on = true,
                               .thread = shadowed->schedule.overrides[index].thread,
                               .from = count > RUN_UP ? count - RUN_UP : 0,
                               .brief_from = removed ? count : 0};
    struct outcome outcome = run_moved(shadowed, removed ? index : SIZE_MAX, 0, shadow);
    bool as_expected = removed || fails_with(&outcome, shadowed->signature);
    return as_expected ? uses_of(outcome.channel) : (struct uses){0};
}

static struct window find_window(const struct shadowed *shadowed, size_t index, struct gap gap,
                                 const struct uses *unhindered) {
    struct window window = {.gap = gap};
    struct slide earlier = {shadowed, index, NULL, true}, later = {shadowed, index, NULL, false};
    window.start = find_end(earlier, edges_before(&gap, false), &window);
    if (!window.in_call)
        window.end = find_end(later, edges_after(&gap, unhindered), &window);
    if (!window.start.own && window.end.own)
        window.start = find_end(earlier, edges_before(&gap, true), &window);
    return window;
}

static bool is_preemption(const struct shadowed *shadowed, size_t index) {
    return can_be_stall(&shadowed->schedule.overrides[index]) && shadowed->counts[index];
}

static void add_halts(const struct shadowed *shadowed, const struct gap *gap, struct schedule *halts) {
    for (size_t i = gap->start; i < gap->end && halts->count < MOST_PREEMPTIONS; i++) {
        use_ref halt = gap->uses->items[i];
        if (halt->kind == GS_USE_HALTED && halt->key == gap->uses->items[gap->start]->thread)
            *APPEND(halts->overrides, halts->count) =
                (struct gs_override){halt->thread,
                                     GS_EV_BYTECODE,
                                     GS_STALL,
                                     halt->count,
                                     shadowed->worker->settings.max_stall / STALL_SHARE,
                                     0,
                                     0,
                                     0};
    }
}

/* Explains the finding by that preemption if its window weighs more than `least`. Returns the greater weight.
 * `halts` may be NULL. It gets a stall wherever another thread came to wait for a lock of the preempted one.
 */
static int try_preemption(struct finding *finding, const struct shadowed *shadowed, size_t index, int least,
                          struct schedule *halts) {
    enum gs_event event = shadowed->schedule.overrides[index].event;
    struct uses failing = record(shadowed, index, false);
    size_t mark = find_override(&failing, index);
    if (mark < failing.count) {
        struct uses unhindered = record(shadowed, index, true);
        struct gap gap = gap_at(&failing, mark, event != GS_EV_BYTECODE && event != GS_EV_TICK);
        struct window window = find_window(shadowed, index, gap, &unhindered);
        if (weight_of_window(&window) > least) {
            least = weight_of_window(&window);
            explain_window(finding, &window);
        }
        if (halts)
            add_halts(shadowed, &gap, halts);
        uses_free(&unhindered);
    }
    uses_free(&failing);
    return least;
}

/* A thread that waits for a lock of the preempted one is as good as preempted itself, and the window may be
 * in its code. So this tries again with a stall, called a halt, where it waits. The halt keeps it there when
 * the first preemption is moved out of the lock. */
static int try_with_halt(struct finding *finding, const struct shadowed *shadowed, size_t index, int least) {
    struct schedule halts = {.count = 0};
    struct shadowed halted = {
        .worker = shadowed->worker, .signature = shadowed->signature, .limits = shadowed->limits};
    least = try_preemption(finding, shadowed, index, least, &halts);
    if (least < GOOD_ENOUGH && halts.count && add_stalls(&halted, &shadowed->schedule, &halts))
        for (size_t i = index; i <= index + halts.count && i < halted.schedule.count && least < GOOD_ENOUGH;
             i++)
            if (is_preemption(&halted, i))
                least = try_preemption(finding, &halted, i, least, NULL);
    shadowed_free(&halted);
    schedule_free(&halts);
    return least;
}

static bool try_collection(struct finding *finding, const struct shadowed *shadowed, size_t index) {
    struct outcome without = run_moved(shadowed, index, 0, (struct gs_shadow){0});
    struct uses failing = outcome_failed(&without) ? (struct uses){0} : record(shadowed, index, false);
    size_t mark = find_override(&failing, index);
    bool explained = mark < failing.count && explain_finalizer(finding, &failing, mark);
    uses_free(&failing);
    return explained;
}

void explain_python_race(struct finding *finding, const struct shadowed *shadowed) {
    size_t count = shadowed->schedule.count;
    int weight = 0;
    for (size_t i = count, tried = 0; i-- && tried < MOST_PREEMPTIONS && weight < GOOD_ENOUGH;) {
        if (is_preemption(shadowed, i) && ++tried)
            weight = try_with_halt(finding, shadowed, i, weight);
    }
    for (size_t i = count; i-- && !weight;)
        if (shadowed->schedule.overrides[i].action == GS_COLLECT && shadowed->counts[i])
            weight = try_collection(finding, shadowed, i);
}

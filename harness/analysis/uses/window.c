/* From a verified window to the conflicts, the kind of race and the cause. A kind is named only where the
 * uses at both ends show it. */
#include "analysis/story/names.h"
#include "analysis/uses/uses.h"

#include <stdlib.h>
#include <string.h>

#define MOST_OTHER_STEPS 5 /* in the table of steps; more would bury the conflict */

static int weight_of_edge(const struct edge *edge) {
    return edge->own && edge->other ? weight_of(edge->uses, edge->own) : 0;
}

/* A conflict in threading or its like mostly just says in which order the threads got their work. It counts
 * only if the whole window lies in one call of such code. */
int weight_of_window(const struct window *window) {
    int start = weight_of_edge(&window->start), end = weight_of_edge(&window->end);
    if (start > PLUMBING_WEIGHT || end > PLUMBING_WEIGHT)
        return start + end;
    if (!start || !end)
        return 0;
    struct stack from = {.python =
                             parse_python_frames(window->start.uses->channel, window->start.own->python)};
    struct stack to = {.python = parse_python_frames(window->end.uses->channel, window->end.own->python)};
    size_t depth = spanning_depth(&from.python, &to.python);
    bool is_one_call =
        depth && is_plumbing(&from.python.items[from.python.count - depth]) &&
        !own_frame(&(struct frames){from.python.items, from.python.count - depth}) &&
        from.python.items[from.python.count - depth].line != to.python.items[to.python.count - depth].line &&
        is_same_thing(window->start.own, window->end.own);
    stack_free(&from);
    stack_free(&to);
    return is_one_call ? start + end : 0;
}

/* The use at the window's end as the failing run made it; NULL if that ended first. */
static use_ref end_in_failing_run(const struct window *window) {
    const struct uses *uses = window->gap.uses;
    use_ref wanted = window->end.own;
    const char *stack = log_text(window->end.uses->channel, wanted->python);
    for (size_t i = window->gap.end; i < uses->count; i++) {
        use_ref use = uses->items[i];
        if (use->thread == wanted->thread && use->kind == wanted->kind && is_same_thing(use, wanted) &&
            strcmp(log_text(uses->channel, use->python), stack) == 0)
            return use;
    }
    return NULL;
}

static bool is_read(use_ref use) {
    return use && use->kind < GS_USE_WRITE;
}

static bool is_write(use_ref use) {
    return use && use->kind == GS_USE_WRITE;
}

static bool is_empty(const struct uses *uses, use_ref use) {
    const char *value = value_of(uses, use);
    return ends_with(value, "missing") || strcmp(value, "None") == 0;
}

/* Whether the use is part of waking another thread or of handing it something. */
static bool is_signal(const struct uses *uses, use_ref use) {
    struct stack stack = {.python = parse_python_frames(uses->channel, use->python)};
    bool signals = false;
    for (const struct frame *frame = stack.python.items;
         frame < stack.python.items + stack.python.count && is_plumbing(frame); frame++)
        signals |= starts_with(frame->function, "set") || starts_with(frame->function, "notify") ||
                   starts_with(frame->function, "put") || strcmp(frame->function, "start") == 0;
    stack_free(&stack);
    return signals;
}

static enum race_kind kind_of(const struct window *window, use_ref last) {
    const struct edge *start = &window->start, *end = &window->end;
    const struct uses *uses = window->gap.uses;
    use_ref first = start->own;
    if (!first || !end->own)
        return RACE_OTHER;
    if (end->own->kind == GS_USE_ITERATE && is_write(end->other))
        return RACE_CHANGED_IN_LOOP;
    if (is_write(end->own) && is_read(end->other) &&
        (is_signal(uses, first) || (is_write(first) && is_read(start->other) && first->key != end->own->key)))
        return RACE_PUBLISHED_EARLY;
    if (!is_read(first) || !is_write(start->other) || weight_of_edge(start) < weight_of_edge(end))
        return RACE_OTHER;
    if (first->kind == GS_USE_READ && !is_empty(uses, first) && is_write(last) && first->key &&
        first->key == last->key && first->object == last->object && !is_empty(uses, last))
        return RACE_LOST_UPDATE;
    return first->kind == GS_USE_TEST || first->object == end->own->object ? RACE_CHECK_THEN_ACT : RACE_OTHER;
}

static void add_conflict(struct finding *finding, const struct window *window, const struct edge *edge,
                         use_ref last) {
    const struct uses *uses = window->gap.uses;
    if (!edge->own || !edge->other)
        return;
    bool is_end = edge == &window->end;
    struct conflict_view *conflict = APPEND(finding->conflicts, finding->conflict_count);
    conflict->verified = true;
    conflict->what = printable(edge->own->key || !edge->other->key || edge->own->kind == GS_USE_ITERATE
                                   ? name_of(edge->uses, edge->own)
                                   : name_of(uses, edge->other));
    conflict->accesses[is_end] = is_end && last ? view_use(uses, last) : view_use(edge->uses, edge->own);
    conflict->accesses[!is_end] = view_use(uses, edge->other);
}

/* Whether it is a use of one of the window's things, by a thread that the window conflicts with. */
static bool is_involved(const struct window *window, use_ref use) {
    for (const struct edge *edge = &window->start; edge <= &window->end; edge++)
        if (edge->own && edge->other && use->thread == edge->other->thread && is_same_thing(use, edge->own) &&
            (use->key == edge->own->key || use == edge->other))
            return true;
    return false;
}

static void add_steps(struct finding *finding, const struct window *window, use_ref last) {
    const struct uses *uses = window->gap.uses;
    size_t shown = 0;
    if (window->start.own)
        add_step(finding, uses, window->start.own, false);
    for (size_t i = window->gap.start; i < window->gap.end; i++) {
        use_ref use = uses->items[i];
        bool is_partner = use == window->start.other || use == window->end.other;
        bool is_later = use > window->start.other && use > window->end.other;
        if (is_partner || (!is_later && is_involved(window, use) && shown++ < MOST_OTHER_STEPS))
            add_step(finding, uses, use, false);
    }
    if (window->end.own)
        add_step(finding, last ? uses : window->end.uses, last ? last : window->end.own, !last);
}

/* Fills in the finding's window, and returns the library that its function is in, if any. */
static char *lift(struct finding *finding, const struct window *window) {
    const struct edge *end = window->in_call ? &window->start : &window->end;
    if (!window->start.own || !end->own)
        return NULL;
    struct access_view from = view_use(window->start.uses, window->start.own),
                       to = view_use(end->uses, end->own);
    size_t depth = spanning_depth(&from.stack.python, &to.stack.python);
    const struct frame *first = depth ? &from.stack.python.items[from.stack.python.count - depth] : NULL;
    /* Between two jobs of a pool, the window is not in any function that the user could change. */
    bool is_telling = first && (!is_plumbing(first) || weight_of_window(window) <= 2 * PLUMBING_WEIGHT);
    char *library = is_telling ? library_of(first) : NULL;
    if (is_telling)
        finding->race.window = lift_window(from.thread, &from.stack.python, &to.stack.python);
    conflict_view_free(&(struct conflict_view){.accesses = {from, to}});
    return library;
}

static char *state_facts(const struct finding *finding, const struct window *window) {
    const struct window_view *view = &finding->race.window;
    const struct conflict_view *conflict = finding->conflicts;
    const struct access_view *first = &conflict->accesses[0], *second = &conflict->accesses[1];
    const char *what = conflict->what, *with = "With no switch between the two, the failure is gone.";
    if (window->in_call)
        return format(
            "%s is inside %s.%s at %s when %s uses the same object. With either one wholly first, the "
            "failure is gone.",
            first->thread, what, value_of(window->gap.uses, window->start.own), first->where, second->thread);
    if (!view->thread)
        return format("%s %s %s at %s before %s %s it at %s. In the other order, the failure is gone.",
                      first->thread, access_verbs[first->kind], what, first->where, second->thread,
                      access_verbs[second->kind], second->where);
    const char *other = strcmp(first->thread, view->thread) ? first->thread : second->thread;
    switch (finding->race.kind) {
    case RACE_LOST_UPDATE:
        return format("%s reads %s at %s and writes it at %s, and %s updates it in between. %s",
                      view->function, what, view->start, view->end, other, with);
    case RACE_CHECK_THEN_ACT:
        return format("%s looks at %s at %s and relies on that at %s, and %s changes it in between. %s",
                      view->function, what, view->start, view->end, other, with);
    case RACE_PUBLISHED_EARLY:
        return format(
            "%s lets other threads go on at %s, but writes %s only at %s, and %s reads it in between. %s",
            view->function, view->start, what, view->end, other, with);
    case RACE_CHANGED_IN_LOOP:
        return format(
            "%s loops over %s at %s, and %s changes it meanwhile. With no switch there, the failure is gone.",
            view->function, what, view->end, other);
    default:
        return format("%s %s %s while %s is between %s and %s. %s", other,
                      access_verbs[(other == first->thread ? first : second)->kind], what, view->function,
                      view->start, view->end, with);
    }
}

void explain_window(struct finding *finding, const struct window *window) {
    use_ref last = window->end.own ? end_in_failing_run(window) : NULL;
    forget_race(finding);
    AUTO_FREE char *library = lift(finding, window);
    enum race_kind kind = finding->race.kind =
        finding->race.window.thread ? kind_of(window, last) : RACE_OTHER;
    bool start_tells_more = kind == RACE_OTHER
                                ? 2 * weight_of_edge(&window->start) + is_read(window->start.own) >
                                      2 * weight_of_edge(&window->end) + is_read(window->end.own)
                                : kind == RACE_LOST_UPDATE || kind == RACE_CHECK_THEN_ACT;
    add_conflict(finding, window, start_tells_more ? &window->start : &window->end, last);
    add_conflict(finding, window, start_tells_more ? &window->end : &window->start, last);
    add_steps(finding, window, last);
    AUTO_FREE char *facts = state_facts(finding, window);
    set_cause_of_race(finding, facts, library);
}

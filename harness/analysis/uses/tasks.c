/* Tasks switch only where they wait, so a race between two has one of two shapes. Another task uses a thing
 * between two uses by one task; or a task reads it on the wrong side of another's write. Programs do both all
 * the time, so a shape counts only if one of the two runs has it and the other has not. */
#include "analysis/uses/tasks.h"

#include "analysis/hints/hints.h"
#include "analysis/story/names.h"

#include <stdlib.h>
#include <string.h>

#define MOST_TASK_USES 4000 /* Each is compared with all before it. */
#define MOST_CONFLICTS 3

struct task_use {
    const struct uses *uses;
    use_ref use;
    use_ref task;  /* the mark of its task; NULL outside any */
    uint64_t site; /* a hash of its line and its kind */
    bool is_in_package;
};

struct task_uses {
    struct task_use *items;
    size_t count;
};

/* `last` is a use, `other` another task's use of the same thing before it, and `first` the previous one by
 * the task of `last`. `first` is NULL if the shape is that of a read after a write. */
struct shape {
    const struct task_use *first, *other, *last;
    bool is_missed; /* Only the passing run has the write, and `last` is the read that comes without it. */
};

struct shapes {
    struct shape *items;
    size_t count;
};

/* An event loop's own state changes with any delay, so its uses explain nothing. */
static bool is_event_loop(const struct frame *frame) {
    AUTO_FREE char *library = library_of(frame);
    for (const char *const *package = event_loop_packages; library && *package; package++)
        if (strcmp(library, *package) == 0)
            return true;
    return false;
}

static struct task_uses task_uses_of(const struct uses *uses) {
    struct task_uses found = {0};
    use_ref task = NULL;
    for (size_t i = 0; i < uses->count && found.count < MOST_TASK_USES; i++) {
        use_ref use = uses->items[i];
        if (use->kind == GS_USE_TASK)
            task = use->key ? use : NULL;
        if (use->kind > GS_USE_WRITE)
            continue;
        struct stack stack = {.python = parse_python_frames(uses->channel, use->python)};
        const struct frame *top = stack.python.items;
        if (top && top->own && !is_event_loop(top))
            *APPEND(found.items, found.count) = (struct task_use){
                uses, use, task, gs_mix(gs_mix(gs_hash_text(top->file), top->line), use->kind),
                strstr(top->file, "-packages/") != NULL};
        stack_free(&stack);
    }
    return found;
}

static bool is_same_task(const struct task_use *a, const struct task_use *b) {
    return a->task && b->task && a->task->key == b->task->key;
}

static bool writes(const struct task_use *use) {
    return use->use->kind == GS_USE_WRITE;
}

static bool is_same_shape(const struct shape *a, const struct shape *b) {
    return a->last->site == b->last->site && a->other->site == b->other->site && !a->first == !b->first &&
           (!a->first || a->first->site == b->first->site);
}

static bool has_shape(const struct shapes *shapes, const struct shape *shape) {
    for (size_t i = 0; i < shapes->count; i++)
        if (is_same_shape(&shapes->items[i], shape))
            return true;
    return false;
}

static void add_shape(struct shapes *shapes, struct shape shape) {
    if (!has_shape(shapes, &shape))
        *APPEND(shapes->items, shapes->count) = shape;
}

static void add_shapes_ending_at(struct shapes *shapes, const struct task_uses *uses,
                                 const struct task_use *last) {
    const struct task_use *write = NULL, *read = NULL, *first = NULL, *source = NULL;
    for (const struct task_use *use = last; use-- > uses->items && !(first && source);) {
        if (!is_same_thing(use->use, last->use))
            continue;
        source = !source && writes(use) ? use : source;
        if (!first && is_same_task(use, last))
            first = use;
        else if (!first)
            *(writes(use) ? &write : &read) = use;
    }
    /* A read between two writes, or a write between any other two uses, gives a result that running one task
     * after the other would not. */
    const struct task_use *other = first && writes(first) && writes(last) ? read : write;
    if (first && other)
        add_shape(shapes, (struct shape){first, other, last, false});
    if (source && !writes(last) && !is_same_task(source, last))
        add_shape(shapes, (struct shape){NULL, source, last, false});
}

static struct shapes shapes_of(const struct task_uses *uses) {
    struct shapes shapes = {0};
    for (size_t i = 0; i < uses->count; i++)
        add_shapes_ending_at(&shapes, uses, &uses->items[i]);
    return shapes;
}

static const char *thing_of(const struct task_use *use) {
    return name_of(use->uses, use->use);
}

/* The last use in that run with the same line, kind and name; or NULL. */
static const struct task_use *twin_in(const struct task_uses *uses, const struct task_use *use) {
    for (size_t i = uses->count; i--;)
        if (uses->items[i].site == use->site && strcmp(thing_of(&uses->items[i]), thing_of(use)) == 0)
            return &uses->items[i];
    return NULL;
}

/* Higher is likelier: the user's own code first, and a write that rests on an old read. */
static int rank_of(const struct shape *shape) {
    return 3 * !shape->last->is_in_package + (shape->first != NULL) +
           (shape->first && !writes(shape->first) && writes(shape->last));
}

/* Keeps one shape for each thing, and only those of the highest rank. */
static void consider(struct shapes *best, struct shape shape) {
    if (best->count && rank_of(&shape) < rank_of(best->items))
        return;
    if (best->count && rank_of(&shape) > rank_of(best->items))
        best->count = 0;
    for (size_t i = 0; i < best->count; i++)
        if (strcmp(thing_of(best->items[i].last), thing_of(shape.last)) == 0)
            return;
    *APPEND(best->items, best->count) = shape;
}

static struct shapes differences(const struct task_uses *failing, const struct task_uses *passing) {
    struct shapes bad = shapes_of(failing), good = shapes_of(passing), best = {0};
    for (size_t i = 0; i < bad.count; i++)
        if (!has_shape(&good, &bad.items[i]) && (bad.items[i].first || twin_in(passing, bad.items[i].last)))
            consider(&best, bad.items[i]);
    for (size_t i = 0; i < good.count; i++) {
        const struct task_use *read = good.items[i].first ? NULL : twin_in(failing, good.items[i].last);
        if (read && !has_shape(&bad, &good.items[i]))
            consider(&best, (struct shape){NULL, good.items[i].other, read, true});
    }
    free(bad.items);
    free(good.items);
    return best;
}

/* Tasks that run the same function are numbered in the order of their starts. */
static char *name_task(const struct task_use *use) {
    struct {
        uint64_t *items;
        size_t count;
    } twins = {0};
    const char *function = name_of(use->uses, use->task);
    size_t place = 1;
    for (size_t i = 0; i < use->uses->count; i++) {
        use_ref mark = use->uses->items[i];
        if (mark->kind != GS_USE_TASK || !mark->key || strcmp(name_of(use->uses, mark), function) != 0)
            continue;
        size_t known = 0;
        while (known < twins.count && twins.items[known] != mark->key)
            known++;
        if (known == twins.count) {
            *APPEND(twins.items, twins.count) = mark->key;
            place += mark->key < use->task->key;
        }
    }
    free(twins.items);
    return twins.count > 1 ? format("task %s-%zu", function, place) : format("task %s", function);
}

static void name_after_task(char **thread, const struct task_use *use) {
    if (!use->task)
        return;
    AUTO_FREE char *name = name_task(use);
    free(*thread);
    *thread = printable(name);
}

static struct access_view view_of(const struct task_use *use) {
    struct access_view view = view_use(use->uses, use->use);
    name_after_task(&view.thread, use);
    return view;
}

static void add_task_step(struct finding *finding, const struct task_use *use, bool is_pending) {
    add_step(finding, use->uses, use->use, is_pending);
    name_after_task(&finding->race.steps[finding->race.step_count - 1].thread, use);
}

static enum race_kind kind_of(const struct shape *shape) {
    const struct task_use *first = shape->first;
    if (shape->last->use->kind == GS_USE_ITERATE)
        return RACE_CHANGED_IN_LOOP;
    const char *value = value_of(first->uses, first->use);
    if (first->use->kind == GS_USE_TEST ||
        (!writes(first) && (ends_with(value, "missing") || strcmp(value, "None") == 0)))
        return RACE_CHECK_THEN_ACT;
    return !writes(first) && writes(shape->last) && first->use->key && shape->last->use->key
               ? RACE_LOST_UPDATE
               : RACE_OTHER;
}

static char *explain_gap(struct finding *finding, const struct shape *shape) {
    const struct access_view *other = &finding->conflicts->accesses[0], *last = other + 1;
    struct access_view first = view_of(shape->first);
    finding->race.kind = kind_of(shape);
    finding->race.window = lift_window(first.thread, &first.stack.python, &last->stack.python);
    add_task_step(finding, shape->first, false);
    add_task_step(finding, shape->other, false);
    add_task_step(finding, shape->last, false);
    char *cause =
        format("%s %s %s at %s, waits, and %s it at %s. While it waits, %s %s it at %s. With less delay that "
               "does not "
               "come in between, and the failure is gone. Wait for nothing between the two, or hold one of "
               "the event "
               "loop's locks over both.",
               first.thread, access_verbs[first.kind], finding->conflicts->what, first.where,
               access_verbs[last->kind], last->where, other->thread, access_verbs[other->kind], other->where);
    conflict_view_free(&(struct conflict_view){.accesses = {first}});
    return cause;
}

static char *explain_order(struct finding *finding, const struct shape *shape) {
    const struct access_view *first = &finding->conflicts->accesses[0], *second = first + 1;
    add_task_step(finding, shape->is_missed ? shape->last : shape->other, false);
    add_task_step(finding, shape->is_missed ? shape->other : shape->last, shape->is_missed);
    return format(
        "%s %s %s at %s before %s %s it at %s. With less delay they come in the other order, and the "
        "failure is gone. Make the one wait for the other, with an event or by awaiting it.",
        first->thread, access_verbs[first->kind], finding->conflicts->what, first->where, second->thread,
        access_verbs[second->kind], second->where);
}

void explain_tasks(struct finding *finding, const struct uses *failing, const struct uses *passing) {
    struct task_uses bad = task_uses_of(failing), good = task_uses_of(passing);
    struct shapes found = differences(&bad, &good);
    for (size_t i = 0; i < found.count && i < MOST_CONFLICTS; i++) {
        const struct shape *shape = &found.items[i];
        struct conflict_view *conflict = APPEND(finding->conflicts, finding->conflict_count);
        *conflict =
            (struct conflict_view){.what = printable(thing_of(shape->last)), .verified = found.count == 1};
        conflict->accesses[shape->is_missed] = view_of(shape->other);
        conflict->accesses[!shape->is_missed] = view_of(shape->last);
    }
    if (found.count == 1) {
        free(finding->cause);
        finding->cause = (found.items->first ? explain_gap : explain_order)(finding, found.items);
        finding->cause_is_general = false;
    }
    free(found.items);
    free(bad.items);
    free(good.items);
}

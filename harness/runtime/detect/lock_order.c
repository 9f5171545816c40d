/* Predicts deadlocks from a run that passes: one thread waits for B while it holds A, another waits for A
 * while it holds B, and no third lock keeps the two apart. The GIL counts as a lock, except that CPython
 * releases it before it waits for a Python lock. The supervisor steers later runs to the two places. It shows
 * the warning only once it has seen each of the two threads come first, since a join or a queue may always
 * order them. */
#include "runtime/cpython/python.h"
#include "runtime/detect/detect.h"
#include "runtime/sched/holds.h"

#include <stdio.h>
#include <string.h>

/* Sizes of the three hash tables below. Larger ones lose fewer predictions, and make each run touch more
 * pages. */
#define EDGE_BITS 9
#define LOCK_SLOTS 509
#define CHECKED_LOCKS 7
/* Only a thread's newest holds count. A thread that holds more uses them as signals, and is not nesting
 * locks. */
#define MOST_HOLDS 4

/* An edge says that a thread wanted one lock while it held another. A new edge replaces an old one in the
 * same slot, which costs only a prediction. Addresses may pick slots, since nothing here changes the run. */
static struct edge {
    const void *held, *wanted;
    const void *others[MOST_HOLDS]; /* what else the thread held */
    uint64_t step;
    uint32_t thread;
    uint32_t place; /* where `held` was taken; 0 for the GIL */
    char where[80];
} edges[1 + (1 << EDGE_BITS)]; /* in order of first use, so that a run touches few pages; 0 is no edge */
static uint16_t edge_of_slot[1 << EDGE_BITS], edge_count;
static uint64_t forgotten_at[LOCK_SLOTS];

/* A loop takes the same locks again and again, which tells nothing new until another thread has run. */
static struct checked_lock {
    const void *wanted, *newest_held;
    uint64_t epoch;
} checked_locks[CHECKED_LOCKS];

static struct edge *slot_of(const void *held, const void *wanted, bool to_fill) {
    uint16_t *index = &edge_of_slot[gs_mix((uintptr_t)held, (uintptr_t)wanted) >> (64 - EDGE_BITS)];
    if (!*index && to_fill)
        *index = ++edge_count;
    return &edges[*index];
}

static bool is_current(const struct edge *edge, const void *held, const void *wanted) {
    return edge->held == held && edge->wanted == wanted &&
           edge->step > forgotten_at[(uintptr_t)held % LOCK_SLOTS] &&
           edge->step > forgotten_at[(uintptr_t)wanted % LOCK_SLOTS];
}

static void forgets_lock(const void *lock) {
    if (!gs.running)
        return;
    forgotten_at[(uintptr_t)lock % LOCK_SLOTS] = gs_sched.steps;
    memset(checked_locks, 0, sizeof checked_locks);
}

static bool share_a_guard(const struct edge *a, const struct edge *b) {
    for (size_t i = 0; i < MOST_HOLDS; i++)
        for (size_t j = 0; j < MOST_HOLDS; j++)
            if (a->others[i] && a->others[i] == b->others[j] && a->others[i] != a->held)
                return true;
    return false;
}

static const char *name_of(enum gs_wait_kind kind) {
    return kind == GS_WAIT_GIL           ? "the GIL"
           : kind == GS_WAIT_PYTHON_LOCK ? "a Python lock"
           : kind == GS_WAIT_GUARD       ? "the guard of a C++ static variable"
           : kind == GS_WAIT_ONCE        ? "a one-time initialisation"
                                         : "a native lock";
}

static uint32_t side_of(const struct edge *edge) {
    return gs_mix(gs_hash_text(edge->where), (uint64_t)edge->thread << 32 | edge->place);
}

static void add_edge(struct gs_thread *self, const struct edge *model, const struct gs_hold *hold,
                     enum gs_wait_kind wanted_kind) {
    const void *held = hold->object;
    struct edge *edge = slot_of(held, model->wanted, true), *reverse = slot_of(model->wanted, held, false);
    if (held == model->wanted || (is_current(edge, held, model->wanted) && edge->thread == self->id))
        return;
    *edge = *model;
    edge->held = held;
    edge->place = hold->place;
    gs_python_where(self, edge->where, sizeof edge->where);
    if (!is_current(reverse, model->wanted, held) || reverse->thread == self->id ||
        share_a_guard(edge, reverse))
        return;
    struct gs_warning_record *warning =
        gs_warn(GS_WARN_LOCK_ORDER,
                "one thread takes %s while it holds %s%s, and another takes them in the opposite order%s",
                name_of(wanted_kind), name_of(hold->kind), edge->where, reverse->where);
    if (warning) {
        warning->places[0] = edge->place ? edge->place : reverse->place;
        warning->sides[0] = side_of(reverse);
        warning->sides[1] = side_of(edge);
        warning->places[1] = reverse->place ? reverse->place : edge->place;
    }
}

__attribute__((noinline)) static void add_edges(struct gs_thread *self, const void *lock,
                                                enum gs_wait_kind kind, bool keeps_gil) {
    struct edge model = {.wanted = lock, .step = gs_sched.steps, .thread = self->id};
    const struct gs_hold *holds[MOST_HOLDS];
    size_t count = 0;
    for (struct gs_hold *hold = LIST_FIRST(&self->holds); hold && count < MOST_HOLDS;
         hold = LIST_NEXT(hold, of_thread)) {
        bool excludes = hold->kind != GS_WAIT_READ_LOCK && hold->kind != GS_WAIT_SEMAPHORE;
        if (hold->object == lock)
            return; /* the lock is recursive, or serves as a signal between threads */
        if (excludes && !(kind == GS_WAIT_GIL && hold->kind == GS_WAIT_PYTHON_LOCK)) {
            holds[count] = hold;
            model.others[count++] = hold->object;
        }
    }
    for (size_t i = 0; i < count; i++)
        add_edge(self, &model, holds[i], kind);
    if (keeps_gil)
        add_edge(self, &model, &(struct gs_hold){.object = &gs_gil, .kind = GS_WAIT_GIL}, kind);
}

static void will_lock(struct gs_thread *self, const void *lock, enum gs_wait_kind kind) {
    bool keeps_gil = gs_python_of(self)->holds_gil && kind != GS_WAIT_PYTHON_LOCK;
    const struct gs_hold *newest = LIST_FIRST(&self->holds);
    if (!gs.running || gs_thread_count < 2 || (!newest && !keeps_gil))
        return;
    struct checked_lock *last = &checked_locks[(uintptr_t)lock % CHECKED_LOCKS];
    struct checked_lock checked = {lock, newest ? newest->object : NULL, 2 * gs_sched.epoch + keeps_gil};
    if (last->wanted == lock && last->newest_held == checked.newest_held && last->epoch == checked.epoch)
        return;
    *last = checked;
    add_edges(self, lock, kind, keeps_gil);
}

const struct gs_detector gs_detector_lock_order = {.will_lock = will_lock, .forgets_lock = forgets_lock};

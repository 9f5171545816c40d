/* A run that logs its accesses: when threads run translated code, and the marks between their accesses.
 *
 * Each accessor has an allowance of records, so that a long loop costs little and does not fill the log. All
 * allowances are renewed when another thread gets the turn, and ever more rarely within one turn. They shrink
 * as the log fills, which spreads the log over a long run. */
#include "runtime/observe/parts.h"

#define FIRST_RENEWAL 64 /* steps into a turn */
#define KNOWN_SITES 4096
#define RECORD_SIZE ((int64_t)sizeof(struct gs_access_record))

static const uint8_t allowance_by_quarter[] = {255, 64, 8, 2};

GS_THREAD_LOCAL int64_t *gs_log_cursor;
static GS_THREAD_LOCAL struct {
    uint8_t place_class;
    bool has_run_python, has_logged_stack;
} own;

static enum { UNOPENED, LOGGING, ALONE, CLOSED } state;

static void append(enum gs_access_mark mark, uintptr_t address, uint32_t detail) {
    struct gs_access_log *log = &gs.channel->accesses;
    int64_t next = log->next;
    if (next >= 0 || next < -(int64_t)sizeof log->records)
        return;
    log->records[GS_MAX_ACCESS_RECORDS + next / RECORD_SIZE] =
        (struct gs_access_record){.address = address, .accessor = mark, .detail = detail};
    log->next = next + RECORD_SIZE;
}

static void log_anchor(const struct gs_thread *self) {
    union gs_anchor anchor = {{self->stop.count, self->stop.event, own.place_class}};
    append(GS_ACCESS_PLACE, gs.channel->made_count, self->stop.site);
    append(GS_ACCESS_ANCHOR, anchor.word, self->id);
}

static void go_on_logging(const struct gs_thread *self) {
    log_anchor(self);
    if (state == ALONE && gs_sched.gate_holder == self)
        append(GS_ACCESS_LOCK, (uintptr_t)GS_THE_GIL, 0);
    state = LOGGING;
}

/* A thread that runs natively still takes locks and wakes others, so this goes by the turn. */
void gs_profile_mark(enum gs_access_mark mark, uintptr_t address, uint32_t detail) {
    static uint32_t allocations;
    if (!gs_self || gs_self->state != GS_RUNNING)
        return;
    if (state == ALONE && mark == GS_ACCESS_WAKE)
        go_on_logging(gs_self);
    if (state != LOGGING)
        return;
    append(mark, address, detail);
    if (mark == GS_ACCESS_ALLOCATE && ++allocations == gs.plan.inspected_allocation)
        gs_sched_hooks.inspect(NULL, (const void *)address);
}

/* Whose Python code the thread is in. Classifying reads file names, so the answer is kept for each site. */
static enum gs_place_class class_of(const struct gs_moment *moment) {
    static struct { uint32_t site, place_class; } known[KNOWN_SITES];
    uint32_t site = moment->self->site;
    own.has_run_python |= site != 0;
    if (!site || !gs_sched.classify)
        return own.has_run_python ? GS_PLACE_PLUMBING : GS_PLACE_NATIVE;
    if (known[site % KNOWN_SITES].site != site) {
        struct gs_moment tick = *moment;
        tick.event = GS_EV_TICK;
        known[site % KNOWN_SITES].site = site;
        known[site % KNOWN_SITES].place_class = gs_sched.classify(&tick);
    }
    return known[site % KNOWN_SITES].place_class;
}

void gs_profile_pass_point(const struct gs_moment *moment) {
    if (gs_thread_count > 1)
        own.place_class = class_of(moment);
}

void gs_profile_pause(void) {
    gs_log_cursor = NULL;
}

static void renew_allowances_if_due(const struct gs_thread *self) {
    static const struct gs_thread *last_thread;
    static uint64_t due, interval;
    if (self == last_thread && gs_sched.steps < due)
        return;
    interval = self == last_thread ? 2 * interval : FIRST_RENEWAL;
    due = gs_sched.steps + interval;
    last_thread = self;
    uint64_t size = sizeof gs.channel->accesses.records, used = size + gs.channel->accesses.next;
    gs_cache_allow(allowance_by_quarter[used * GS_LENGTH(allowance_by_quarter) / size %
                                        GS_LENGTH(allowance_by_quarter)]);
}

/* A new thread often gets the stack of one that has ended. glibc keeps its record of a thread at the top. */
static void log_new_stack(const struct gs_thread *self) {
    own.has_logged_stack = true;
    gs_profile_mark(GS_ACCESS_ALLOCATE, (uintptr_t)self->handle - GS_NEW_STACK_SIZE, GS_NEW_STACK_SIZE);
}

static void open_log(void) {
    state = gs_cache_open() ? ALONE : CLOSED;
    if (state == CLOSED)
        return;
    gs_watch_allocations();
    gs.channel->accesses.next = -(int64_t)sizeof gs.channel->accesses.records;
    gs.channel->tally.observed = true;
}

void gs_profile_resume(struct gs_thread *self) {
    /* Threads that have slept since before the snapshot are no reason to begin. */
    bool logs_all = gs.plan.observe == GS_OBSERVE_ALL, rests = gs_thread_count == 1 && !logs_all;
    if (state == UNOPENED && (logs_all || (!rests && gs_contended_here())) && !gs_is_in_loader(self))
        open_log();
    if (state == LOGGING && gs.channel->accesses.next >= 0) {
        gs_note(GS_NOTE_UNSEARCHED, "Races inside native code were searched only in the first part of a run, "
                                    "since it makes more accesses than can be logged.");
        state = CLOSED;
    } else if (state == LOGGING && rests) {
        append(GS_ACCESS_ALONE, 0, 0);
        state = ALONE;
    }
    if (state == ALONE && rests && self->stop.event == GS_EV_JOIN)
        log_anchor(self);
    if (state == UNOPENED || state == CLOSED || rests) {
        gs_cache_leave();
        return;
    }
    renew_allowances_if_due(self);
    go_on_logging(self);
    if (self->stop.event == GS_EV_START && !own.has_logged_stack)
        log_new_stack(self);
    gs_cache_enter();
    gs_log_cursor = &gs.channel->accesses.next;
}

/* Carries a failing schedule over to shadowed runs.
 *
 * Tracing changes where the interpreter has its ticks and what it allocates, but not which locks it takes or
 * which system calls it makes. So an override at a lock or a call keeps its count. One at a tick, at an
 * allocation without the GIL, or at a machine instruction becomes a preemption between two instructions of
 * Python code. Its place is only nearly right, so the last one is tried at the places around it. */
#include "verdict/shadow.h"

#include <stdlib.h>

#define VISITS_TRIED 4
#define SHIFTS_TRIED 16 /* instructions, which is about a line */
#define SLOWDOWN 10     /* of the time limit */

static struct gs_override carried_over(struct gs_override override, bool has_gil) {
    bool is_between_instructions = override.action == GS_STOP || override.event == GS_EV_EDGE ||
                                   (override.event == GS_EV_TICK && has_gil);
    if (is_between_instructions) {
        if (override.action == GS_STOP)
            override.argument = (union gs_stop){.argument = override.argument}.nanoseconds;
        override.action = override.action == GS_STOP ? GS_STALL : override.action;
        override.site += GS_EV_BYTECODE - override.event;
        override.event = GS_EV_BYTECODE;
        override.visit += !override.visit;
    } else if (override.event != GS_EV_ALLOC) {
        override.site = override.visit = override.context = 0;
    }
    return override;
}

static struct outcome run(const struct shadowed *shadowed, struct schedule schedule,
                          struct gs_shadow shadow) {
    schedule.plan.shadow = shadow;
    schedule.plan.by_site = schedule.plan.shadow.is_on = true;
    return worker_run(shadowed->worker, &schedule, shadowed->limits);
}

static void adopt(struct shadowed *shadowed, const struct outcome *outcome) {
    use_ref mark;
    shadowed_free(shadowed);
    shadowed->schedule = schedule_of(outcome);
    shadowed->counts = allocate((shadowed->schedule.count + 1) * sizeof *shadowed->counts);
    FOR_EACH_RECORD (mark, outcome->channel, GS_REC_USE)
        if (mark->kind == GS_USE_FORCED && mark->key < shadowed->schedule.count)
            shadowed->counts[mark->key] = mark->count;
    for (size_t i = 0; i < shadowed->schedule.count; i++) {
        struct gs_override *override = &shadowed->schedule.overrides[i];
        if (override->event != GS_EV_ALLOC)
            override->site = override->visit = override->context = 0;
    }
}

void shadowed_free(struct shadowed *shadowed) {
    schedule_free(&shadowed->schedule);
    free(shadowed->counts);
    shadowed->counts = NULL;
}

struct outcome run_moved(const struct shadowed *shadowed, size_t index, uint64_t count,
                         struct gs_shadow shadow) {
    struct schedule moved = {.plan = shadowed->schedule.plan};
    for (size_t i = 0; i < shadowed->schedule.count; i++) {
        struct gs_override override = shadowed->schedule.overrides[i];
        if (i == index)
            override = (struct gs_override){
                override.thread, GS_EV_BYTECODE, override.action, count, override.argument, 0, 0, 0};
        if (i != index || count)
            *APPEND(moved.overrides, moved.count) = override;
    }
    struct outcome outcome = run(shadowed, moved, shadow);
    schedule_free(&moved);
    return outcome;
}

bool made_moved(const struct shadowed *shadowed, size_t index, uint64_t count,
                const struct outcome *outcome) {
    struct schedule made = schedule_of(outcome);
    bool found = false;
    for (const struct gs_override *each = made.overrides; each < made.overrides + made.count; each++)
        found |= each->thread == shadowed->schedule.overrides[index].thread &&
                 each->event == GS_EV_BYTECODE && each->count == count;
    schedule_free(&made);
    return found;
}

static size_t last_inexact(const struct schedule *schedule) {
    size_t index = schedule->count;
    while (index-- && schedule->overrides[index].event != GS_EV_BYTECODE &&
           schedule->overrides[index].event != GS_EV_ALLOC)
        continue;
    return index;
}

static bool adopt_if_failed(struct shadowed *shadowed, struct outcome outcome) {
    bool failed = fails_with(&outcome, shadowed->signature);
    if (failed)
        adopt(shadowed, &outcome);
    return failed;
}

bool add_stalls(struct shadowed *shadowed, const struct schedule *schedule, const struct schedule *more) {
    struct schedule longer = {.plan = schedule->plan};
    for (size_t i = 0; i < schedule->count + more->count; i++)
        *APPEND(longer.overrides, longer.count) =
            i < schedule->count ? schedule->overrides[i] : more->overrides[i - schedule->count];
    bool failed = adopt_if_failed(shadowed, run(shadowed, longer, (struct gs_shadow){0}));
    schedule_free(&longer);
    return failed;
}

/* The shadowed schedule is that of a run which passed. */
static bool try_shifts(struct shadowed *shadowed) {
    size_t index = last_inexact(&shadowed->schedule);
    if (index == SIZE_MAX || shadowed->schedule.overrides[index].event != GS_EV_BYTECODE)
        return false;
    for (int shift = -1; shift <= SHIFTS_TRIED && !interrupted; shift++) {
        uint64_t count = shadowed->schedule.overrides[index].count + shift;
        if (shift && adopt_if_failed(shadowed, run_moved(shadowed, index, count, (struct gs_shadow){0})))
            return true;
    }
    return false;
}

bool shadow_failure(struct shadowed *shadowed, const struct schedule *schedule) {
    struct schedule counted = *schedule;
    counted.overrides = duplicate(schedule->overrides, schedule->count * sizeof *schedule->overrides);
    count_visits(shadowed->worker, &counted, shadowed->limits);
    for (size_t i = 0; i < counted.count; i++)
        counted.overrides[i] = carried_over(counted.overrides[i], !shadowed->worker->channel->free_threaded);
    shadowed->limits.timeout *= SLOWDOWN;
    size_t index = last_inexact(&counted);
    uint32_t visit = index == SIZE_MAX ? 0 : counted.overrides[index].visit;
    bool failed = false, has_shifted = false;
    for (uint32_t i = 0; !failed && i <= (visit ? 2 * VISITS_TRIED : 0) && !interrupted; i++) {
        if (i)
            counted.overrides[index].visit = i <= VISITS_TRIED ? i : visit + i - VISITS_TRIED;
        struct outcome outcome = run(shadowed, counted, (struct gs_shadow){0});
        adopt(shadowed, &outcome);
        failed = fails_with(&outcome, shadowed->signature);
        if (!failed && !has_shifted && shadowed->schedule.count == counted.count) {
            has_shifted = true;
            failed = try_shifts(shadowed);
        }
    }
    schedule_free(&counted);
    return failed;
}

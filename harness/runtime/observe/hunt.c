/* Makes the stops that the plan's struct gs_hunt asks for. Each is recorded as an override, and so is the
 * switch that ends one early, so a replay needs nothing of this file. */
#include "runtime/observe/parts.h"

static struct {
    struct gs_thread *stopped; /* by the hunt's own stop, and not by its partner */
    const void *memory;
    uint64_t value;
    bool has_changed;
    uint32_t points_left;
    uint32_t nudges; /* that had found a thread waiting when the stop began */
} current;
static uint32_t stops, skipped;

/* The aligned word cannot reach into a page that the program has not mapped. */
static uint64_t value_at(const void *memory) {
    uint64_t value = 0;
    gs_copy_safely(&value, (const void *)((uintptr_t)memory & ~(sizeof value - 1)), sizeof value);
    return value;
}

static uint32_t count_nudges(void) {
    return gs.channel->tally.spins + gs.channel->tally.hidden_waits + gs.channel->tally.outside;
}

/* A stop inside a lock that we cannot see costs real time, since only the watchdog finds those who wait for
 * it. One such stop is enough. */
static void note_end_of_stop(void) {
    if (!current.stopped || gs_is_stopped(current.stopped))
        return;
    current.stopped = NULL;
    if (count_nudges() != current.nudges)
        stops = gs.plan.hunt.most_stops;
}

static bool wants_stop(const struct gs_thread *self) {
    const struct gs_hunt *hunt = &gs.plan.hunt;
    if (self->stop.site != hunt->site || stops >= hunt->most_stops)
        return false;
    if (!stops && hunt->thread && (self->id != hunt->thread || self->stop.count < hunt->count))
        return false;
    return skipped++ >= hunt->skip;
}

/* Call it once for each point, when the thread goes on from there. */
void gs_hunt_resume(struct gs_thread *self) {
    note_end_of_stop();
    if (self->stop.argument || self->nudged)
        return;
    if (current.stopped)
        self->stop.argument = gs.plan.hunt.partner.argument;
    else if (wants_stop(self))
        self->stop.argument = gs.plan.hunt.stop.argument;
}

void gs_hunt_stopping(struct gs_thread *self, const void *memory) {
    if (!gs.plan.hunt.stop.hit)
        return;
    note_end_of_stop();
    if (current.stopped) {
        /* This is the partner. Its stop is no shorter, so the first thread goes on before it does. */
        current.stopped = NULL;
        return;
    }
    stops++;
    current.stopped = self;
    current.memory = memory;
    current.value = value_at(memory);
    current.has_changed = false;
    current.points_left = gs.plan.hunt.linger;
    current.nudges = count_nudges();
}

struct gs_thread *gs_hunt_choose(const struct gs_moment *moment) {
    if (!current.stopped || !current.points_left || !gs_is_stopped(current.stopped) ||
        moment->event == GS_EV_BLOCK || !gs_can_run(current.stopped))
        return NULL;
    current.has_changed = current.has_changed || value_at(current.memory) != current.value;
    return current.has_changed && !--current.points_left ? current.stopped : NULL;
}

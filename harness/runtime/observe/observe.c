/* Passes what the scheduler and the wrappers tell the observer on to the parts that this run uses. */
#include "runtime/observe/observe.h"

#include "runtime/observe/parts.h"

#include <string.h>

static GS_THREAD_LOCAL bool is_at_point; /* It has not gone on from its last point yet. */

struct copy {
    void *to;
    const void *from;
    size_t size;
};

static void copy_now(void *data) {
    const struct copy *copy = data;
    for (size_t i = 0; i < copy->size; i++) /* not memcpy(), which a sanitizer would check */
        ((volatile char *)copy->to)[i] = ((const volatile char *)copy->from)[i];
}

bool gs_copy_safely(void *to, const void *from, size_t size) {
    return gs_try(copy_now, &(struct copy){to, from, size});
}

static void pass_point(const struct gs_moment *moment) {
    moment->self->stop = (struct gs_override){.thread = moment->self->id,
                                              .event = moment->event,
                                              .action = GS_STOP,
                                              .count = moment->count,
                                              .site = moment->site};
    is_at_point = true;
    gs_breakpoints_pass_point();
    if (gs.plan.observe)
        gs_profile_pass_point(moment);
}

static void pause_thread(void) {
    gs_profile_pause();
    gs_breakpoints_pause();
}

static void resume_thread(struct gs_thread *self) {
    if (is_at_point && gs.plan.hunt.stop.hit)
        gs_hunt_resume(self);
    is_at_point = false;
    gs_breakpoints_resume(self);
    if (gs.plan.observe)
        gs_profile_resume(self);
}

static void mark(enum gs_access_mark kind, const void *address, uint32_t detail) {
    gs_profile_mark(kind, (uintptr_t)address, detail);
}

static void drop_stop(void) {
    gs_breakpoints_pause();
    if (gs_self)
        gs_self->stop.argument = 0;
}

static void after_unload(void) {
    gs_breakpoints_after_unload();
    if (gs.channel->tally.observed)
        gs_cache_after_unload();
}

static void before_fork(void) {
    drop_stop();
    gs_profile_pause();
    gs_cache_leave();
}

static const struct gs_observer observer = {.pass_point = pass_point,
                                            .pause = pause_thread,
                                            .resume = resume_thread,
                                            .choose = gs_hunt_choose,
                                            .mark = mark,
                                            .drop_stop = drop_stop,
                                            .after_unload = after_unload,
                                            .before_fork = before_fork,
                                            .on_fault = gs_breakpoints_on_fault};

void gs_observe_begin_run(void) {
    gs_spins_begin_run();
    if (!gs.is_child && gs_takes_turns() && (gs.plan.observe || gs.plan.instructions[0].offset))
        gs_observer = &observer;
    /* The program may allocate what its threads will share before it passes any point. */
    if (gs_observer && gs_self && gs.plan.observe == GS_OBSERVE_ALL)
        gs_profile_resume(gs_self);
}

/* What the log says of threads: their names, their stacks, and in a traced run their events. */
#include "runtime/sched/sched.h"

#include <errno.h>

#define HANDLER_FRAMES 16 /* at most, between the program and us at a stop */

/* A stopped thread is in our signal handler, whose frames are left out. Its own frame has no return address,
 * so it is given as if it had one. */
static size_t unwind_program(const struct gs_thread *self, struct gs_native_frame *frames) {
    if (!self->is_at_stop)
        return gs_unwind(frames, GS_STACK_PCS);
    struct gs_context stop;
    gs_context_from_signal(&stop, self->nudged);
    size_t depth = gs_unwind(frames, GS_STACK_PCS + HANDLER_FRAMES), first = 0;
    while (first < depth && frames[first].pc != stop.registers[GS_REGISTER_PC])
        first++;
    depth = depth - first < GS_STACK_PCS ? depth - first : GS_STACK_PCS;
    memmove(frames, frames + first, depth * sizeof *frames);
    frames->pc++;
    return depth;
}

/* A long trace passes the same few stacks again and again, so equal stacks share one record. */
gs_ref gs_log_stack(struct gs_thread *self) {
    static struct {
        uint64_t hash;
        gs_ref ref;
    } recent[4096];
    struct gs_native_frame frames[GS_STACK_PCS + HANDLER_FRAMES];
    char python[4096];
    bool was_busy = gs_set_busy(self, true);
    size_t depth = unwind_program(self, frames);
    gs_sched_hooks.write_frames(self, python, sizeof python);
    gs_set_busy(self, was_busy);

    uint64_t hash = gs_hash_text(python);
    for (size_t i = 0; i < depth; i++)
        hash = gs_mix(hash, frames[i].pc);
    size_t slot = hash % GS_LENGTH(recent);
    if (recent[slot].hash == hash)
        return recent[slot].ref;
    struct gs_stack_record *record = gs_log_add(GS_REC_STACK, sizeof *record);
    if (!record)
        return 0;
    record->python = gs_log_text(python);
    record->depth = depth;
    for (size_t i = 0; i < depth; i++)
        record->pcs[i] = frames[i].pc;
    recent[slot].hash = hash;
    return recent[slot].ref = gs_log_ref(record);
}

void gs_log_thread(const struct gs_thread *thread, const void *entry, const char *name) {
    struct gs_thread_record *record = gs_log_add(GS_REC_THREAD, sizeof *record);
    if (!record)
        return;
    record->id = thread->id;
    record->entry = (uintptr_t)entry;
    memcpy(record->path, thread->path, sizeof record->path);
    strncpy(record->name, name, sizeof record->name - 1);
}

struct gs_event_record *gs_trace(struct gs_thread *self, uint32_t what, const void *object, uint64_t other) {
    bool wanted = gs.running ? gs_sched.steps >= gs.plan.trace_from : what == GS_MARK_LOCK_MADE;
    bool routine =
        what < GS_EV_COUNT || what == GS_MARK_SWITCH || what == GS_MARK_GIL_HELD || what == GS_MARK_BLOCKED;
    if (!wanted || gs.channel->log_size > (routine ? GS_DETAIL_SIZE : GS_TRACE_SIZE))
        return NULL;
    int saved_errno = errno;
    bool has_stack = what != GS_MARK_SWITCH && what != GS_MARK_GIL_HELD && what != GS_MARK_GC_STOP;
    gs_ref stack = has_stack ? gs_log_stack(self) : 0;
    struct gs_event_record *record = gs_log_add(GS_REC_EVENT, sizeof *record);
    if (record)
        *record = (struct gs_event_record){.head = record->head,
                                           .thread = self->id,
                                           .what = what,
                                           .stack = stack,
                                           .step = gs_sched.steps,
                                           .time = gs_clock.now - gs_clock.run_start,
                                           .object = (uintptr_t)object,
                                           .other = other};
    errno = saved_errno;
    return record;
}

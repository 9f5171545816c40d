/* Appends records to the channel's log. Any thread of any controlled process may, at any time. */
#include "runtime/cpython/python.h"
#include "runtime/sched/sched.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define MAX_WARNINGS 16

static uint64_t warned[MAX_WARNINGS];
static _Atomic unsigned warned_count;

void *gs_log_add(enum gs_record_type type, size_t size) {
    size = (size + 7) & ~(size_t)7;
    uint32_t offset = gs.channel->log_size;
    do {
        if (offset + size > GS_LOG_SIZE)
            return NULL;
    } while (!atomic_compare_exchange_weak(&gs.channel->log_size, &offset, offset + size));
    struct gs_record *record = memset(gs.channel->log + offset, 0, size);
    *record = (struct gs_record){size, type, gs.process - gs.channel->processes};
    return record;
}

gs_ref gs_log_ref(const void *record) {
    return record ? (const unsigned char *)record - gs.channel->log : 0;
}

gs_ref gs_log_text(const char *text) {
    if (!text || !*text)
        return 0;
    size_t size = strlen(text) + 1;
    struct gs_text_record *record = gs_log_add(GS_REC_TEXT, sizeof *record + size);
    if (record)
        memcpy(record->text, text, size);
    return gs_log_ref(record);
}

/* A long trace passes the same few stacks again and again, so equal stacks share one record. */
gs_ref gs_log_stack(struct gs_thread *self) {
    static struct {
        uint64_t hash;
        gs_ref ref;
    } recent[4096];
    struct gs_native_frame frames[GS_STACK_PCS];
    char python[4096];
    bool was_busy = gs_set_busy(self, true);
    size_t depth = gs_unwind(frames, GS_STACK_PCS);
    gs_python_frames(self, python, sizeof python);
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

/* Logs the text, unless this process has said it already or has said too much. */
static gs_ref say_once(const char *format, va_list arguments) {
    char text[1024];
    vsnprintf(text, sizeof text, format, arguments);
    uint64_t hash = gs_hash_text(text);
    for (size_t i = 0; i < MAX_WARNINGS; i++)
        if (warned[i] == hash)
            return 0;
    unsigned slot = warned_count++;
    if (slot >= MAX_WARNINGS)
        return 0;
    warned[slot] = hash;
    return gs_log_text(text);
}

struct gs_warning_record *gs_warn(enum gs_warning_kind kind, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    gs_ref text = say_once(format, arguments);
    va_end(arguments);
    struct gs_warning_record *record = text ? gs_log_add(GS_REC_WARNING, sizeof *record) : NULL;
    if (record)
        *record = (struct gs_warning_record){.head = record->head, .kind = kind, .text = text};
    return record;
}

void gs_note(enum gs_note_kind kind, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    gs_ref text = say_once(format, arguments);
    va_end(arguments);
    struct gs_note_record *record = text ? gs_log_add(GS_REC_NOTE, sizeof *record) : NULL;
    if (record)
        *record = (struct gs_note_record){record->head, kind, text};
}

struct gs_event_record *gs_trace(struct gs_thread *self, uint32_t what, const void *object, uint64_t other) {
    bool wanted = gs.running ? gs_sched.steps >= gs.plan.trace_from : what == GS_MARK_LOCK_MADE;
    bool routine =
        what < GS_EV_COUNT || what == GS_MARK_SWITCH || what == GS_MARK_GIL_HELD || what == GS_MARK_BLOCKED;
    if (!wanted || gs.settings.chaos || gs.channel->log_size > (routine ? GS_DETAIL_SIZE : GS_TRACE_SIZE))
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

void gs_log_begin_run(void) {
    warned_count = 0;
    memset(warned, 0, sizeof warned);
}

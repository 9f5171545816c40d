#include "protocol/outcome.h"

#include "protocol/files.h"

#include <string.h>

static const size_t smallest[GS_REC_TYPES] = {
#define X(name, structure) sizeof(struct structure),
    GS_RECORDS(X)
#undef X
};

static const struct gs_record *record_at(const struct gs_channel *channel, size_t offset) {
    size_t end = channel->log_size < GS_LOG_SIZE ? channel->log_size : GS_LOG_SIZE;
    if (offset < GS_LOG_START || offset % 8 || offset + sizeof(struct gs_record) > end)
        return NULL;
    const struct gs_record *record = (const void *)(channel->log + offset);
    bool fits = record->type < GS_REC_TYPES && record->size >= smallest[record->type] &&
                record->size <= end - offset && record->process < GS_MAX_PROCESSES;
    return fits ? record : NULL;
}

/* Whether every field that is used as an index or a length is in range. */
static bool is_sound(const struct gs_record *record) {
    const struct gs_thread_record *thread = (const void *)record;
    const struct gs_failure_record *failure = (const void *)record;
    const struct gs_dump_record *dump = (const void *)record;
    const struct gs_file_record *file = (const void *)record;
    switch (record->type) {
    case GS_REC_TEXT:
    case GS_REC_MAPS:
        return record->size > sizeof *record && ((const char *)record)[record->size - 1] == 0;
    case GS_REC_STACK:
        return ((const struct gs_stack_record *)record)->depth <= GS_STACK_PCS;
    case GS_REC_THREAD:
        return memchr(thread->path, 0, sizeof thread->path) && memchr(thread->name, 0, sizeof thread->name);
    case GS_REC_EVENT:
        return ((const struct gs_event_record *)record)->what < GS_MARK_END;
    case GS_REC_FAILURE:
        return failure->kind < GS_FAIL_KINDS && failure->phase < GS_PHASES;
    case GS_REC_DUMP:
        return dump->wait < GS_WAIT_KIND_COUNT && dump->stack_size <= record->size - sizeof *dump;
    case GS_REC_WARNING:
        return ((const struct gs_warning_record *)record)->kind < GS_WARN_KINDS;
    case GS_REC_USE:
        return ((const struct gs_use_record *)record)->kind < GS_USE_KINDS;
    case GS_REC_FILE:
        return file->operation < GS_FILE_OPERATION_COUNT && file->before.event < GS_EV_COUNT &&
               file->after.event < GS_EV_COUNT;
    case GS_REC_NOTE:
        return ((const struct gs_note_record *)record)->kind < GS_NOTE_KIND_COUNT;
    case GS_REC_DIVERGENCE:
        return ((const struct gs_divergence_record *)record)->expected.event < GS_EV_COUNT;
    default:
        return true;
    }
}

const void *log_next(const struct gs_channel *channel, const void *previous, enum gs_record_type type) {
    const struct gs_record *record = previous;
    size_t offset = record ? (const unsigned char *)record - channel->log + record->size : GS_LOG_START;
    for (; (record = record_at(channel, offset)); offset += record->size)
        if (record->type == type && is_sound(record))
            return record;
    return NULL;
}

static const void *log_get(const struct gs_channel *channel, gs_ref ref, enum gs_record_type type) {
    const struct gs_record *record = record_at(channel, ref);
    return record && record->type == type && is_sound(record) ? record : NULL;
}

const char *log_text(const struct gs_channel *channel, gs_ref ref) {
    const struct gs_text_record *record = log_get(channel, ref, GS_REC_TEXT);
    return record ? record->text : "";
}

const struct gs_stack_record *log_stack(const struct gs_channel *channel, gs_ref ref) {
    return log_get(channel, ref, GS_REC_STACK);
}

const char *log_thread_path(const struct gs_channel *channel, uint32_t thread) {
    const struct gs_thread_record *record;
    FOR_EACH_RECORD (record, channel, GS_REC_THREAD)
        if (record->id == thread)
            return record->path;
    return NULL;
}

const struct gs_dump_record *log_dump_of(const struct gs_channel *channel, uint32_t thread) {
    const struct gs_dump_record *dump;
    FOR_EACH_RECORD (dump, channel, GS_REC_DUMP)
        if (dump->thread == thread)
            return dump;
    return NULL;
}

bool lacks_detail(const struct gs_channel *channel) {
    const struct gs_record *dump = log_next(channel, NULL, GS_REC_DUMP);
    return (dump ? (size_t)((const unsigned char *)dump - channel->log) : channel->log_size) > GS_DETAIL_SIZE;
}

bool outcome_complete(const struct outcome *outcome) {
    return outcome->ending == ENDED_BY_ITSELF || outcome->ending == ENDED_STUCK;
}

bool outcome_failed(const struct outcome *outcome) {
    if (outcome->ending == ENDED_CANCELLED || outcome->channel->refusal_status)
        return false;
    return outcome->ending != ENDED_BY_ITSELF || outcome->channel->failed || outcome->status != 0;
}

/* Whether the program started another child process after this failure of a child, which shows that it coped
 * with the failure. */
static bool was_survived(const struct gs_channel *channel, const struct gs_failure_record *failure) {
    for (const struct gs_thread_record *thread = (const void *)failure;
         (thread = log_next(channel, thread, GS_REC_THREAD));)
        if (thread->head.process > failure->head.process && !thread->entry &&
            strcmp(thread->name, "child") == 0)
            return true;
    return false;
}

/* The first failure is taken as the cause of those after it. But the program may have expected a provisional
 * failure, so a later crash or exception in the same process replaces that. */
const struct gs_failure_record *log_failure(const struct outcome *outcome) {
    const struct gs_failure_record *failure, *cause = NULL;
    FOR_EACH_RECORD (failure, outcome->channel, GS_REC_FAILURE) {
        bool is_waiting = failure->kind == GS_FAIL_HANG || failure->kind == GS_FAIL_DEADLOCK;
        if (failure->provisional && was_survived(outcome->channel, failure))
            continue;
        if (!cause || (cause->provisional && !is_waiting && failure->head.process == cause->head.process))
            cause = failure;
    }
    return cause;
}

uint32_t log_origin(const struct gs_channel *channel, const struct gs_failure_record *failure) {
    const struct gs_thread_record *thread;
    uint32_t found = 0;
    FOR_EACH_RECORD (thread, channel, GS_REC_THREAD)
        if (failure->origin && thread->head.process == failure->head.process &&
            strcmp(thread->name, log_text(channel, failure->origin)) == 0)
            found = thread->id;
    return found == failure->thread ? 0 : found;
}

#include "analysis/files/file_accesses.h"

#include "common/util.h"

#include <stdlib.h>

static const struct {
    bool changes;
    const char *words;
} operations[] = {
#define X(name, changes, words) {changes, words},
    GS_FILE_OPERATIONS(X)
#undef X
};

bool changes_file(const struct file_access *access) {
    return operations[access->record.operation].changes;
}

const char *file_verb(const struct file_access *access) {
    return operations[access->record.operation].words;
}

/* To take a lock changes what another thread's use of the file comes to. */
static bool excludes(const struct file_access *a, const struct file_access *b) {
    return a->record.operation == GS_FILE_LOCK && b->record.operation == GS_FILE_READ;
}

static bool conflict(const struct file_access *a, const struct file_access *b) {
    return a->file == b->file && thread_of_access(a) != thread_of_access(b) &&
           (changes_file(a) || changes_file(b) || excludes(a, b) || excludes(b, a));
}

const struct file_access *overtaker_of(const struct file_accesses *accesses, const struct file_access *own) {
    const struct file_access *found = NULL;
    for (size_t i = own - accesses->items;
         own->record.stalled_at && i-- && accesses->items[i].record.path >= own->record.stalled_at;)
        if (conflict(own, &accesses->items[i]) && (!found || changes_file(&accesses->items[i])))
            found = &accesses->items[i];
    return found;
}

const struct file_access *next_conflict_of(const struct file_accesses *accesses,
                                           const struct file_access *own) {
    const struct file_access *found = NULL;
    for (const struct file_access *other = own + 1;
         other < accesses->items + accesses->count && !(found && changes_file(found)); other++)
        if (conflict(own, other) && (!found || changes_file(other)))
            found = other;
    return found;
}

static int compare(uint64_t left, uint64_t right) {
    return (left > right) - (left < right);
}

static int by_time(const void *left, const void *right) {
    const struct file_access *a = left, *b = right;
    return comes_before(b, a) - comes_before(a, b);
}

static int by_file_and_thread(const void *left, const void *right) {
    const struct file_access *a = left, *b = right;
    int order = compare(a->file, b->file);
    order = order ? order : compare(thread_of_access(a), thread_of_access(b));
    return order ? order : by_time(a, b);
}

static uint64_t kind_of(const struct file_access *access) {
    return gs_mix(gs_mix(thread_of_access(access), access->record.before.site), access->record.operation);
}

static int by_kind(const void *left, const void *right) {
    int order = compare(kind_of(left), kind_of(right));
    return order ? order : by_time(left, right);
}

/* `first` up to `end` are the accesses to one file, thread by thread. */
static void mark_conflicts(struct file_access *first, const struct file_access *end) {
    uint32_t writer = 0;
    bool several_writers = false;
    for (struct file_access *access = first; access < end; access++) {
        if (!changes_file(access))
            continue;
        several_writers |= writer && writer != thread_of_access(access);
        writer = thread_of_access(access);
        access->follows_look =
            access > first && thread_of_access(access - 1) == writer && !changes_file(access - 1);
    }
    bool is_shared = thread_of_access(first) != thread_of_access(end - 1);
    for (struct file_access *access = first; access < end && writer && is_shared; access++)
        access->conflicts = several_writers || changes_file(access) ||
                            access->record.operation == GS_FILE_LOCK || thread_of_access(access) != writer;
}

struct file_accesses file_accesses_of(const struct gs_channel *channel) {
    struct file_accesses accesses = {0};
    const struct gs_file_record *record;
    FOR_EACH_RECORD (record, channel, GS_REC_FILE)
        if (record->before.thread)
            *APPEND(accesses.items, accesses.count) = (struct file_access){
                .record = *record, .file = gs_hash_text(log_text(channel, record->path))};
    if (!accesses.count)
        return accesses;
    struct file_access *items = accesses.items, *end = items + accesses.count;
    qsort(items, accesses.count, sizeof *items, by_file_and_thread);
    for (struct file_access *first = items, *next = items; first < end; first = next) {
        while (next < end && next->file == first->file)
            next++;
        mark_conflicts(first, next);
    }
    qsort(items, accesses.count, sizeof *items, by_kind);
    for (struct file_access *access = items + 1; access < end; access++)
        if (kind_of(access) == kind_of(access - 1))
            access->visit = access[-1].visit + access[-1].conflicts;
    qsort(items, accesses.count, sizeof *items, by_time);
    return accesses;
}

#include "analysis/files/file_accesses.h"

#include "common/util.h"

#include <stdlib.h>
#include <string.h>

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

/* Taking a file's lock changes no byte, but it does make another thread's read or lock wait or fail. */
static bool excludes(const struct file_access *a, const struct file_access *b) {
    return a->record.operation == GS_FILE_LOCK &&
           (b->record.operation == GS_FILE_READ || b->record.operation == GS_FILE_LOCK);
}

static bool changes_folder(const struct file_access *access) {
    return changes_file(access) && access->record.operation != GS_FILE_WRITE &&
           access->record.operation != GS_FILE_TRUNCATE;
}

static bool changes_listing(const struct file_access *change, const struct file_access *listing) {
    return listing->record.operation == GS_FILE_LIST && change->folder == listing->file &&
           changes_folder(change);
}

static bool conflict(const struct file_access *a, const struct file_access *b) {
    return thread_of_access(a) != thread_of_access(b) &&
           (a->file == b->file ? changes_file(a) || changes_file(b) || excludes(a, b) || excludes(b, a)
                               : changes_listing(a, b) || changes_listing(b, a));
}

static bool is_same_call(const struct file_access *a, const struct file_access *b, bool of_user) {
    return of_user ? a->record.users_call == b->record.users_call : a->record.call == b->record.call;
}

/* Finds the look on which `use` rests, and another thread's change between the two. The look is the last read
 * or lock that the thread made in its previous call on that file. */
static struct stale_look stale_look_before(const struct file_accesses *accesses,
                                           const struct file_access *use, bool of_user) {
    struct stale_look found = {.use = use};
    for (const struct file_access *access = use; access-- > accesses->items;) {
        if (access->file != use->file)
            continue;
        if (thread_of_access(access) != thread_of_access(use)) {
            found.change = !found.look && !found.change && changes_file(access) ? access : found.change;
        } else if (found.look && !is_same_call(access, found.look, of_user)) {
            break;
        } else if (changes_file(access)) {
            return (struct stale_look){0};
        } else if (found.look ? found.look->record.operation != GS_FILE_READ &&
                                    access->record.operation != GS_FILE_UNLOCK
                              : !is_same_call(access, use, of_user)) {
            found.look = access;
        }
    }
    return found.look && found.change ? found : (struct stale_look){0};
}

/* Whether `use` is a change by the same thread to the same file. With `may_read` it asks for a read in the
 * same call as `access`, since a database does not write a value that is there already. */
static bool could_rest_on_look(const struct file_access *use, const struct file_access *access,
                               bool may_read) {
    return use->file == access->file && thread_of_access(use) == thread_of_access(access) &&
           (may_read ? use->record.operation == GS_FILE_READ && is_same_call(use, access, false)
                     : changes_file(use));
}

struct stale_look stale_look_around(const struct file_accesses *accesses, const struct file_access *one,
                                    const struct file_access *other) {
    static const struct {
        bool of_user, may_read;
    } ways[] = {{true, false}, {true, true}, {false, false}, {false, true}};
    const struct file_access *first = one < other ? one : other, *second = one < other ? other : one;
    for (size_t i = 0; i < LENGTH(ways); i++)
        for (const struct file_access *use = first; use < accesses->items + accesses->count; use++) {
            if (!could_rest_on_look(use, one, ways[i].may_read) &&
                !could_rest_on_look(use, other, ways[i].may_read))
                continue;
            struct stale_look found = stale_look_before(accesses, use, ways[i].of_user);
            if (found.look && (found.look <= second || is_same_call(found.look, second, ways[i].of_user)))
                return found;
        }
    return (struct stale_look){0};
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
    return gs_mix(gs_mix(thread_of_access(access), access->record.call), access->record.operation);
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
    for (struct file_access *access = first; access < end && is_shared; access++)
        access->conflicts = several_writers || changes_file(access) ||
                            access->record.operation == GS_FILE_LOCK ||
                            (writer && thread_of_access(access) != writer);
}

static void mark_listings(struct file_access *items, const struct file_access *end) {
    for (struct file_access *listing = items; listing < end; listing++)
        for (struct file_access *change = items; listing->record.operation == GS_FILE_LIST && change < end;
             change++)
            if (thread_of_access(change) != thread_of_access(listing) && changes_listing(change, listing))
                listing->conflicts = change->conflicts = true;
}

/* The accesses are in the order of the run. */
static void mark_starts(struct file_access *items, const struct file_access *end) {
    const struct file_access *last[GS_MAX_PROCESSES] = {0};
    for (struct file_access *access = items; access < end; access++) {
        const struct file_access **previous = &last[access->record.head.process % GS_MAX_PROCESSES];
        if (!access->conflicts)
            continue;
        access->starts_call = !*previous || !is_same_call(*previous, access, false);
        access->starts_users_call = !*previous || !is_same_call(*previous, access, true);
        *previous = access;
    }
}

static size_t hash_path(const char *path, size_t length) {
    size_t hash = 0;
    for (size_t i = 0; i < length; i++)
        hash = gs_mix(hash, (unsigned char)path[i]);
    return hash;
}

/* The length of the path without the ending that SQLite gives the files beside a database. */
static size_t length_of_database(const char *path) {
    bool has_ending = ends_with(path, "-wal") || ends_with(path, "-shm") || ends_with(path, "-journal");
    return has_ending ? (size_t)(strrchr(path, '-') - path) : strlen(path);
}

char *path_of_access(const struct gs_channel *channel, const struct file_access *access) {
    const char *path = log_text(channel, access->record.path);
    return format("%.*s", (int)(access->is_companion ? length_of_database(path) : strlen(path)), path);
}

static bool is_locked(const struct file_accesses *accesses, size_t file) {
    for (size_t i = 0; i < accesses->count; i++)
        if (accesses->items[i].file == file && accesses->items[i].record.operation == GS_FILE_LOCK)
            return true;
    return false;
}

/* A database and its companions count as one file. Only what goes to the write-ahead log changes its content,
 * and all the rest that is done to a companion is a way of locking. */
static void fold_companion(struct file_access *access, const struct file_accesses *earlier,
                           const char *path) {
    size_t length = length_of_database(path), database = hash_path(path, length);
    uint32_t *operation = &access->record.operation;
    if (!path[length] || !is_locked(earlier, database))
        return;
    access->file = database;
    access->is_companion = true;
    bool is_content = ends_with(path, "-wal") && (*operation == GS_FILE_WRITE || *operation == GS_FILE_READ);
    if (!is_content && *operation != GS_FILE_UNLOCK)
        *operation = GS_FILE_LOCK;
}

struct file_accesses file_accesses_of(const struct gs_channel *channel) {
    struct file_accesses accesses = {0};
    const struct gs_file_record *record;
    FOR_EACH_RECORD (record, channel, GS_REC_FILE) {
        const char *path = log_text(channel, record->path), *slash = strrchr(path, '/');
        if (!record->before.thread || record->operation >= GS_FILE_OPERATION_COUNT)
            continue;
        struct file_access access = {.record = *record,
                                     .file = hash_path(path, strlen(path)),
                                     .folder = hash_path(path, slash ? slash - path : 0)};
        fold_companion(&access, &accesses, path);
        *APPEND(accesses.items, accesses.count) = access;
    }
    if (!accesses.count)
        return accesses;
    struct file_access *items = accesses.items, *end = items + accesses.count;
    qsort(items, accesses.count, sizeof *items, by_file_and_thread);
    for (struct file_access *first = items, *next = items; first < end; first = next) {
        while (next < end && next->file == first->file)
            next++;
        mark_conflicts(first, next);
    }
    mark_listings(items, end);
    qsort(items, accesses.count, sizeof *items, by_kind);
    for (struct file_access *access = items + 1; access < end; access++)
        if (kind_of(access) == kind_of(access - 1))
            access->visit = access[-1].visit + access[-1].conflicts;
    qsort(items, accesses.count, sizeof *items, by_time);
    mark_starts(items, end);
    return accesses;
}

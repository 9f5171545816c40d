/* The accesses to files that a run has logged, and which of them conflict. */
#ifndef GS_ANALYSIS_FILES_FILE_ACCESSES_H
#define GS_ANALYSIS_FILES_FILE_ACCESSES_H

#include "protocol/files.h"
#include "protocol/outcome.h"

#include <stddef.h>

struct file_access {
    struct gs_file_record record;
    size_t file;            /* equal for accesses to one path */
    size_t folder;          /* the `file` of the folder that it is in */
    bool is_companion;      /* It is really to a journal or index that SQLite keeps beside `file`. */
    bool starts_call;       /* It is the first conflicting access of a call from Python. */
    bool starts_users_call; /* The same holds for a call by the user's own code. */
    bool conflicts;         /* Another thread touches the file too, and one of the two changes it. */
    bool follows_look;      /* It changes a file at which its thread has just looked. */
    unsigned visit;         /* how many like it the thread has made before, at the same site */
};

/* In the order of the run. */
struct file_accesses {
    struct file_access *items;
    size_t count;
};

struct file_accesses file_accesses_of(const struct gs_channel *channel);
bool changes_file(const struct file_access *access);
/* Such as "removes". */
const char *file_verb(const struct file_access *access);

/* Another thread's access that conflicts with `own`, or NULL: the first change, or else the nearest access.
 * One looks back to the start of the thread's last stall, and the other ahead. */
const struct file_access *overtaker_of(const struct file_accesses *accesses, const struct file_access *own);
const struct file_access *next_conflict_of(const struct file_accesses *accesses,
                                           const struct file_access *own);

/* A thread looks at a file, another thread changes it, and the first then acts on what it saw. */
struct stale_look {
    const struct file_access *look, *change, *use;
};
/* The first stale look between the threads of the two accesses that spans one of them. Its fields are all
 * NULL if there is none. */
struct stale_look stale_look_around(const struct file_accesses *accesses, const struct file_access *one,
                                    const struct file_access *other);
/* The caller frees it. */
char *path_of_access(const struct gs_channel *channel, const struct file_access *access);

/* The log holds a path anew for each access, so its offset gives the order of the run. */
static inline bool comes_before(const struct file_access *a, const struct file_access *b) {
    return a->record.path < b->record.path;
}

static inline uint32_t thread_of_access(const struct file_access *access) {
    return access->record.before.thread;
}

#endif

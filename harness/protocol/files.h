/* What a run logs of its calls on files, if its plan asks for that. */
#ifndef GS_PROTOCOL_FILES_H
#define GS_PROTOCOL_FILES_H

#include "protocol/records.h"

/* Each operation, with whether it changes the file and the words for it. */
#define GS_FILE_OPERATIONS(X)      \
    X(LOOK, false, "looks for")    \
    X(OPEN, false, "opens")        \
    X(READ, false, "reads")        \
    X(LIST, false, "lists")        \
    X(LOCK, false, "locks")        \
    X(UNLOCK, false, "unlocks")    \
    X(CREATE, true, "creates")     \
    X(TRUNCATE, true, "truncates") \
    X(WRITE, true, "writes")       \
    X(REMOVE, true, "removes")     \
    X(RENAME, true, "renames")     \
    X(REPLACE, true, "moves a file to")

enum gs_file_operation {
#define X(name, changes, words) GS_FILE_##name,
    GS_FILE_OPERATIONS(X)
#undef X
        GS_FILE_OPERATION_COUNT
};

/* Written just before the call, so a call that fails is logged too. */
struct gs_file_record {
    struct gs_record head;
    uint32_t operation;  /* enum gs_file_operation */
    gs_ref path;         /* text; absolute, with no link among its folders, unless it names shared memory */
    gs_ref stack;        /* only under GS_LOG_FILES_WITH_STACKS */
    uint32_t stalled_at; /* the size of the log when the thread's last stall began, or 0 */
    /* Hashes of the Python stack: of all of it, and of the user's own part with the function that it calls.
     */
    uint32_t call, users_call;
    /* The thread's last point before the call, and its first after it; all zero if there is none. They force
     * nothing as they stand. */
    struct gs_override before, after;
};

#endif

/* Calls on files as points and as accesses. Such a call is a point of its own only while other processes take
 * turns with this one. Among threads the release of the GIL just before it does as well. */
#ifndef GS_INTERCEPT_FILE_LOG_H
#define GS_INTERCEPT_FILE_LOG_H

#include "protocol/files.h"
#include "runtime/intercept/intercept.h"

#include <fcntl.h>

/* Logs an access to `path` within `folder`, or to the descriptor `folder` itself if `path` is NULL. */
void gs_log_file(int folder, const char *path, enum gs_file_operation operation);
/* The same for a path that is absolute already, or for a thing that has a name but no path. */
void gs_log_access(const char *path, enum gs_file_operation operation);
/* Writes the path by which a descriptor was opened, into PATH_MAX bytes. Returns false for a pipe, a socket
 * and the like. */
bool gs_path_of_descriptor(long fd, char *path);

/* Whether the calling thread has the turn, and its accesses are wanted. Run 1 wants them only to aim at races
 * between processes. */
static inline bool gs_logs_files(void) {
    return (gs.plan.file_log || (gs_member.calibrates && gs_has_family())) && gs_known() &&
           gs_self->state == GS_RUNNING;
}

__attribute__((always_inline)) static inline void gs_file_point(void) {
    struct gs_thread *self = gs_member.seat && gs_has_family() ? gs_controlled() : NULL;
    if (self)
        gs_point(self, GS_EV_IO, NULL, GS_CALLER);
}

/* For a call that has passed its point already. */
static inline void gs_note_descriptor(int fd, enum gs_file_operation operation) {
    if (gs_logs_files())
        gs_log_file(fd, NULL, operation);
}

__attribute__((always_inline)) static inline void gs_before_file_call(int folder, const char *path,
                                                                      enum gs_file_operation operation) {
    gs_file_point();
    if (gs_logs_files())
        gs_log_file(folder, path, operation);
}

/* mappings.c: the name of the shared memory that holds the address, or NULL. */
const char *gs_shared_memory_at(const void *address);

/* file_locks.c: the descriptor is about to be closed. */
void gs_file_locks_before_close(int fd);

#endif

/* The kernel stamps files with the real time, and the program compares them with its virtual clock. So stat()
 * shows, for each stamp made since the campaign began, the virtual time at which it was made.
 *
 * The wrappers note when they change a file. For a change that passed none, such as another process's, the
 * virtual time comes from a record of how the two clocks have moved. An older stamp is shown as it is, since
 * .pyc files and other caches hold it. Nothing here changes a file, passes a point or takes virtual time. */
#ifndef GS_INTERCEPT_STAMPS_H
#define GS_INTERCEPT_STAMPS_H

#include "runtime/intercept/intercept.h"

enum gs_stamp { GS_ACCESSED, GS_MODIFIED, GS_CHANGED, GS_BORN, GS_STAMP_COUNT };

struct gs_stamps {
    uint64_t device, inode;
    struct timespec times[GS_STAMP_COUNT]; /* zero where the kernel gave none */
};

/* Returns whether stamps are virtual for the calling thread, which then has the turn. The functions below
 * may be called only if so. */
static inline bool gs_stamps_are_virtual(void) {
    return gs_time_is_virtual() && gs_controlled();
}

/* Replaces the kernel's stamps by the virtual ones. */
void gs_stamps_translate(struct gs_stamps *file);

/* The file behind the descriptor has just been written to. It costs no system call. */
void gs_stamps_note_write(int fd);
/* The descriptor is about to be closed. */
void gs_stamps_note_close(int fd);
/* A call has just changed the file that fstatat() finds with these arguments. `given` is NULL if it changed
 * the contents, and otherwise the two times that it set, as utimensat() takes them. */
void gs_stamps_note_change(int folder, const char *path, int flags, const struct timespec *given);

#endif

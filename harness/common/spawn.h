/* Starting a program. */
#ifndef GS_COMMON_SPAWN_H
#define GS_COMMON_SPAWN_H

#include <stdbool.h>
#include <sys/types.h>

#define SPAWN_NO_INPUT (-2) /* in place of one of our descriptors: /dev/null */

struct spawn {
    const char *program; /* A name with no slash is looked for on PATH. */
    char *const *arguments, *const *environment;
    const char *folder; /* or NULL for ours */
    struct {
        int from, to;
    } descriptors[4];
    size_t descriptor_count;
    int close_from; /* Unless it is 0, the program gets no descriptor with this number or a higher one. */
    bool new_session;
    bool default_signals; /* No signal is blocked or ignored, whatever we do with it. */
};

/* The program gets our descriptor `from` as its `to`. They are copied in the order of these calls. */
static inline void spawn_give(struct spawn *how, int from, int to) {
    how->descriptors[how->descriptor_count].from = from;
    how->descriptors[how->descriptor_count++].to = to;
}

/* Returns 0, or the number of the error. */
int spawn(const struct spawn *how, pid_t *pid);

#endif

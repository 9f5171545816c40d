/* Trees of files and of processes. Needs only libc, since the reaper uses it too. */
#ifndef GS_COMMON_TREE_H
#define GS_COMMON_TREE_H

#include <stdbool.h>
#include <sys/types.h>

/* Follows no link and leaves no file system. */
void remove_tree(const char *path);

struct process_status {
    pid_t parent;
    char state; /* as ps shows it */
    long resident_pages;
};
/* Of a process, or of one thread given by its kernel id. */
bool read_process_status(pid_t pid, struct process_status *status);
bool is_descendant(pid_t pid, pid_t ancestor);
/* Stops, and returns false, when `visit` does. */
bool for_each_descendant(pid_t ancestor, bool (*visit)(pid_t pid, void *data), void *data);
struct system_call {
    long number; /* -1 if the thread is in none */
    unsigned long arguments[6], stack_pointer;
};
/* The system call in which a thread sleeps. */
struct system_call sleeping_in(pid_t tid);
/* Whether each of its threads waits on a futex, with no timeout. */
bool all_threads_wait(pid_t pid);

#endif

#include "common/tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define RESIDENT_FIELD 21 /* of /proc/PID/stat, counted from the state */

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position) {
    (void)status, (void)position;
    if (type == FTW_DNR && chmod(path, S_IRWXU) == 0)
        remove_tree(path);
    else
        remove(path);
    return 0;
}

void remove_tree(const char *path) {
    nftw(path, remove_entry, 32, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

static bool read_proc_file(pid_t pid, const char *name, char *text, size_t size) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, pid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, size - 1);
    close(fd);
    text[length > 0 ? length : 0] = 0;
    return length > 0;
}

bool read_process_status(pid_t pid, struct process_status *status) {
    char text[1024];
    const char *field = read_proc_file(pid, "stat", text, sizeof text) ? strrchr(text, ')') : NULL;
    if (!field)
        return false;
    status->state = field[2];
    status->parent = (pid_t)strtol(field + 4, NULL, 10);
    for (int i = 0; field && i <= RESIDENT_FIELD; i++)
        field = strchr(field + 1, ' ');
    status->resident_pages = field ? strtol(field, NULL, 10) : 0;
    return true;
}

bool is_descendant(pid_t pid, pid_t ancestor) {
    struct process_status status = {.parent = pid};
    while (status.parent > 1 && read_process_status(status.parent, &status))
        if (status.parent == ancestor)
            return true;
    return false;
}

bool for_each_descendant(pid_t ancestor, bool (*visit)(pid_t pid, void *data), void *data) {
    DIR *proc = opendir("/proc");
    bool going = true;
    for (struct dirent *entry; going && proc && (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (is_descendant(pid, ancestor))
            going = visit(pid, data);
    }
    if (proc)
        closedir(proc);
    return going;
}

struct system_call sleeping_in(pid_t tid) {
    char text[256], *rest = text;
    struct system_call call = {0};
    if (read_proc_file(tid, "syscall", text, sizeof text))
        call.number = strtol(text, &rest, 10);
    if (rest == text)
        return (struct system_call){.number = -1};
    for (size_t i = 0; i < sizeof call.arguments / sizeof *call.arguments; i++)
        call.arguments[i] = strtoul(rest, &rest, 0);
    call.stack_pointer = strtoul(rest, NULL, 0);
    return call;
}

/* The fourth argument of a futex call is its timeout. */
static bool waits_for_good(pid_t tid) {
    struct system_call call = sleeping_in(tid);
    return call.number == SYS_futex && !call.arguments[3];
}

bool all_threads_wait(pid_t pid) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *tasks = opendir(path);
    bool all = tasks != NULL;
    for (struct dirent *entry; all && (entry = readdir(tasks));)
        all = *entry->d_name == '.' || waits_for_good((pid_t)strtol(entry->d_name, NULL, 10));
    if (tasks)
        closedir(tasks);
    return all;
}

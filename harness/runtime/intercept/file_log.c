#include "runtime/intercept/file_log.h"

#include <limits.h>
#include <stdio.h>

#define FRAMES_SIZE 16384   /* bytes */
#define MOST_ACCESSES 20000 /* of one process, which keeps the log and its analysis small */

bool gs_path_of_descriptor(long fd, char *path) {
    static const char removed[] = " (deleted)";
    char link[40];
    snprintf(link, sizeof link, "/proc/thread-self/fd/%ld", fd);
    long length = gs_syscall(SYS_readlinkat, AT_FDCWD, link, path, PATH_MAX - 1);
    path[length > 0 ? length : 0] = 0;
    if (length >= (long)sizeof removed && strcmp(path + length - strlen(removed), removed) == 0)
        path[length - strlen(removed)] = 0;
    return *path == '/';
}

struct look_up {
    int folder;
    const char *name;
    char *path;
};

/* The file itself may not exist, so its folder is looked up. It leaves `path` empty if that fails. */
static void resolve(void *data) {
    const struct look_up *look_up = data;
    const char *slash = strrchr(look_up->name, '/'), *last = slash ? slash + 1 : look_up->name;
    char *path = look_up->path;
    if (slash && !*last)
        last = NULL; /* a folder, named with its slash */
    snprintf(path, PATH_MAX, "%.*s.", slash ? (int)(slash + 1 - look_up->name) : 0, look_up->name);
    long fd = gs_syscall(SYS_openat, look_up->folder, path, O_PATH | O_CLOEXEC);
    if (fd < 0 || !gs_path_of_descriptor(fd, path))
        *path = 0;
    else if (last && *last && strcmp(last, ".") != 0)
        snprintf(path + strlen(path), PATH_MAX - strlen(path), "%s%s", path[1] ? "/" : "", last);
    if (fd >= 0)
        gs_syscall(SYS_close, fd);
}

/* Imports look at thousands of files that nothing changes, and the interpreter fills its caches safely. */
static bool is_of_no_interest(const char *path) {
    static const char *const places[] = {"/proc/", "/sys/", "/usr/", "/etc/", "/memfd:"};
    for (size_t i = 0; i < GS_LENGTH(places); i++)
        if (strncmp(path, places[i], strlen(places[i])) == 0 && strncmp(path, "/usr/src/", 9) != 0)
            return true;
    for (size_t i = 0; i < GS_MAX_STDLIBS; i++) {
        size_t length = strnlen(gs.channel->stdlibs[i], sizeof *gs.channel->stdlibs);
        if (length && strncmp(path, gs.channel->stdlibs[i], length - 1) == 0)
            return true;
    }
    return strstr(path, "/__pycache__") || strstr(path, "-packages/") ||
           (strncmp(path, "/dev/", 5) == 0 && strncmp(path, "/dev/shm/", 9) != 0);
}

static void hash_calls(const struct gs_thread *self, struct gs_file_record *record) {
    static char frames[FRAMES_SIZE];
    gs_sched_hooks.write_frames(self, frames, sizeof frames);
    record->call = record->users_call = (uint32_t)gs_mix(gs_hash_text(frames), self->site);
    uint64_t callee = 0;
    for (char *rest = frames, *file; (file = strsep(&rest, "\t")) && rest;) {
        if (gs_is_own_python_file(gs.channel, file) && !strstr(file, "-packages/") && *file != '<') {
            record->users_call = (uint32_t)gs_mix(gs_hash_text(rest), callee);
            return;
        }
        strsep(&rest, "\t"); /* the line */
        callee = rest ? gs_hash_text(strsep(&rest, "\n")) : 0;
    }
}

static unsigned access_count;

void gs_log_access(const char *path, enum gs_file_operation operation) {
    struct gs_thread *self = gs_self;
    if (access_count >= MOST_ACCESSES)
        return;
    access_count++;
    bool was_busy = gs_set_busy(self, true);
    gs_ref stack = gs.plan.file_log == GS_LOG_FILES_WITH_STACKS ? gs_log_stack(self) : 0;
    gs_ref text = gs_log_text(path);
    struct gs_file_record *record = gs_log_add(GS_REC_FILE, sizeof *record);
    if (record) {
        *record = (struct gs_file_record){.head = record->head,
                                          .operation = operation,
                                          .path = text,
                                          .stack = stack,
                                          .stalled_at = self->stalled_at,
                                          .before = self->last_point};
        hash_calls(self, record);
        self->next_point = &record->after;
    }
    gs_set_busy(self, was_busy);
}

void gs_log_file(int folder, const char *name, enum gs_file_operation operation) {
    static char path[PATH_MAX]; /* The calling thread has the turn, and may have little stack. */
    if (access_count >= MOST_ACCESSES)
        return;
    int saved_errno = errno;
    gs_set_busy(gs_self, true);
    /* The kernel answers a bad pointer with an error, so we must not fault on it. */
    bool found = name ? gs_try(resolve, &(struct look_up){folder, name, path}) && *path
                      : gs_path_of_descriptor(folder, path);
    if (found && !is_of_no_interest(path))
        gs_log_access(path, operation);
    gs_set_busy(gs_self, false);
    errno = saved_errno;
}

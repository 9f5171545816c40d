#include "workers/scratch.h"

#include "common/tree.h"
#include "common/util.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_SAVED_BYTES (256 << 20) /* files past that stay as runs leave them */

struct saved_file {
    char *name;
    struct stat status;
    char *content;              /* of a file or a link; NULL if it is not known */
    struct saved_file *entries; /* of a folder, sorted by name */
    size_t entry_count;
};

static int by_name(const void *a, const void *b) {
    return strcmp(((const struct saved_file *)a)->name, ((const struct saved_file *)b)->name);
}

static struct strings names_in(const char *path) {
    struct strings names = {0};
    DIR *folder = opendir(path);
    for (struct dirent *entry; folder && (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            strings_add(&names, "%s", entry->d_name);
    if (folder)
        closedir(folder);
    return names;
}

static char *read_content(const char *path, const struct stat *status) {
    char *content = allocate(status->st_size + 1);
    int fd = S_ISLNK(status->st_mode) ? -1 : open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    ssize_t size = fd < 0 ? readlink(path, content, status->st_size) : read(fd, content, status->st_size);
    if (fd >= 0)
        close(fd);
    if (size == status->st_size)
        return content;
    free(content);
    return NULL;
}

static void save(const char *path, struct saved_file *file, off_t *room) {
    if (lstat(path, &file->status) != 0)
        return;
    mode_t mode = file->status.st_mode;
    if ((S_ISREG(mode) || S_ISLNK(mode)) && file->status.st_size <= *room) {
        *room -= file->status.st_size;
        file->content = read_content(path, &file->status);
    } else if (S_ISDIR(mode)) {
        struct strings names = names_in(path);
        strings_sort(&names);
        for (size_t i = 0; i < names.count; i++) {
            AUTO_FREE char *inner = format("%s/%s", path, names.items[i]);
            struct saved_file *entry = APPEND(file->entries, file->entry_count);
            entry->name = copy_text(names.items[i]);
            save(inner, entry, room);
        }
        strings_free(&names);
    }
}

struct saved_file *scratch_save(const char *folder) {
    struct saved_file *saved = allocate(sizeof *saved);
    off_t room = MOST_SAVED_BYTES;
    save(folder, saved, &room);
    return saved;
}

static bool is_unchanged(const struct stat *now, const struct stat *then) {
    return now->st_mode == then->st_mode && now->st_size == then->st_size &&
           now->st_mtim.tv_sec == then->st_mtim.tv_sec && now->st_mtim.tv_nsec == then->st_mtim.tv_nsec;
}

/* A run that found its files missing or cut short would fail through no fault of the program's. */
static void give_up_if_full(const char *path) {
    if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG || errno == EMFILE)
        die(EXIT_CANNOT_TEST, "cannot put %s back as set-up left it: %m", path);
}

/* A short write sets no errno, so we write again to learn the reason. */
static bool write_all(int fd, const char *data, size_t size) {
    for (ssize_t written; size; data += written, size -= written)
        if ((written = write(fd, data, size)) <= 0)
            return false;
    return true;
}

static bool rewrite(const char *path, const struct saved_file *file) {
    bool written;
    if (S_ISLNK(file->status.st_mode)) {
        unlink(path);
        written = symlink(file->content, path) == 0;
    } else {
        chmod(path, S_IRUSR | S_IWUSR);
        int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
        if (fd < 0)
            return false;
        written = write_all(fd, file->content, file->status.st_size);
        fchmod(fd, file->status.st_mode & ALLPERMS);
        close(fd);
    }
    struct timespec times[] = {file->status.st_atim, file->status.st_mtim};
    return written && utimensat(AT_FDCWD, path, times, AT_SYMLINK_NOFOLLOW) == 0;
}

static void restore_entries(const char *folder, const struct saved_file *saved) {
    struct strings names = names_in(folder);
    for (size_t i = 0; i < names.count; i++) {
        struct saved_file key = {.name = names.items[i]};
        AUTO_FREE char *path = format("%s/%s", folder, key.name);
        if (!saved->entry_count || !bsearch(&key, saved->entries, saved->entry_count, sizeof key, by_name))
            remove_tree(path);
    }
    strings_free(&names);
    for (size_t i = 0; i < saved->entry_count; i++) {
        AUTO_FREE char *path = format("%s/%s", folder, saved->entries[i].name);
        scratch_restore(path, &saved->entries[i]);
    }
}

void scratch_restore(const char *path, const struct saved_file *saved) {
    struct stat now = {0};
    mode_t mode = saved->status.st_mode;
    if (lstat(path, &now) == 0 && (now.st_mode & S_IFMT) != (mode & S_IFMT)) {
        remove_tree(path);
        now.st_mode = 0;
    }
    if (S_ISDIR(mode)) {
        if (!now.st_mode && mkdir(path, S_IRWXU) != 0) {
            give_up_if_full(path);
            return;
        }
        bool needs_access = now.st_mode != mode || (mode & S_IRWXU) != S_IRWXU;
        if (needs_access)
            chmod(path, S_IRWXU);
        restore_entries(path, saved);
        if (needs_access)
            chmod(path, mode & ALLPERMS);
    } else if (saved->content && !is_unchanged(&now, &saved->status) && !rewrite(path, saved)) {
        give_up_if_full(path);
    }
}

static void free_parts(struct saved_file *file) {
    for (size_t i = 0; i < file->entry_count; i++)
        free_parts(&file->entries[i]);
    free(file->entries);
    free(file->content);
    free(file->name);
}

void scratch_free(struct saved_file *saved) {
    if (saved)
        free_parts(saved);
    free(saved);
}

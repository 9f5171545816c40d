#include "common/files.h"

#include "common/inputs.h"
#include "common/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MOST_LINKS 40 /* that the kernel follows in one path */

char *read_text_file(const char *path) {
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    AUTO_FREE char *text = NULL;
    char block[BUFSIZ];
    size_t size, total = 0;
    FILE *copy = begin_text(&text, &size);
    for (size_t length; total <= LARGEST_INPUT && !ferror(file) && !feof(file); total += length) {
        length = fread(block, 1, sizeof block, file);
        fwrite(block, 1, length, copy);
    }
    int error = ferror(file) ? errno : total > LARGEST_INPUT ? EFBIG : 0;
    fclose(file);
    end_text(copy);
    errno = error = !error && strlen(text) < size ? EILSEQ : error;
    return error ? NULL
                 : copy_text(text + (starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0));
}

bool make_folders(const char *path) {
    AUTO_FREE char *partial = format("%s/", path);
    for (char *slash = partial; (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        if (mkdir(partial, 0777) != 0 && errno != EEXIST)
            return false;
        *slash = '/';
    }
    errno = ENOTDIR;
    return is_folder(path);
}

static bool write_bytes(const char *path, const void *data, size_t size) {
    FILE *file = fopen(path, "we");
    if (!file)
        return false;
    bool written = fwrite(data, 1, size, file) == size;
    int error = errno;
    if (fclose(file) != 0)
        return false;
    errno = error;
    return written;
}

bool write_file(const char *path, const void *data, size_t size, struct problem *problem) {
    const char *input = describe_input(path);
    if (input)
        return refuse(problem, EXIT_USAGE, "cannot write %s, which is %s", path, input);
    /* A device, a pipe or a link is written in place, since renaming would put a plain file there. */
    struct stat status;
    bool in_place = lstat(path, &status) == 0 && !S_ISREG(status.st_mode);
    AUTO_FREE char *draft = in_place ? copy_text(path) : format("%s.%ld.part", path, syscall(SYS_gettid));
    AUTO_FREE char *folder = format("%.*s.", (int)(base_name(path) - path), path);
    if (make_folders(folder) && write_bytes(draft, data, size) && (in_place || rename(draft, path) == 0))
        return true;
    refuse(problem, EXIT_USAGE, "cannot write %s: %m%s", path, limits_behind(errno).text);
    if (!in_place)
        unlink(draft);
    return false;
}

bool write_text_file(const char *path, const char *text, struct problem *problem) {
    return write_file(path, text, strlen(text), problem);
}

char *read_tail(int fd, size_t limit) {
    struct stat status = {0};
    fstat(fd, &status);
    size_t size = (size_t)status.st_size < limit ? (size_t)status.st_size : limit;
    char *text = allocate(size + 1);
    ssize_t length = pread(fd, text, size, status.st_size - (off_t)size);
    for (ssize_t i = 0; i < length; i++)
        text[i] = text[i] ? text[i] : '?';
    return text;
}

bool is_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

char *absolute_path(const char *path) {
    AUTO_FREE char *here = getcwd(NULL, 0);
    return *path == '/' || !here ? copy_text(path) : format("%s/%s", here, path);
}

/* Appends the parts of `path` to `*whole`, which has no link in it and is "" for the root. */
static void resolve_onto(char **whole, const char *path, unsigned *links) {
    AUTO_FREE char *parts = copy_text(path);
    char target[PATH_MAX];
    if (*path == '/')
        **whole = 0;
    for (char *rest = parts, *part; (part = strsep(&rest, "/"));) {
        if (strcmp(part, "..") == 0 && **whole)
            *strrchr(*whole, '/') = 0;
        if (!*part || strcmp(part, ".") == 0 || strcmp(part, "..") == 0)
            continue;
        extend(whole, "/%s", part);
        ssize_t length = readlink(*whole, target, sizeof target - 1);
        if (length > 0 && ++*links <= MOST_LINKS) {
            target[length] = *strrchr(*whole, '/') = 0;
            resolve_onto(whole, target, links);
        }
    }
}

char *resolved_path(const char *path) {
    AUTO_FREE char *absolute = absolute_path(path);
    char *whole = copy_text("");
    resolve_onto(&whole, absolute, &(unsigned){0});
    if (!*whole)
        extend(&whole, "/");
    return whole;
}

const char *path_below(const char *path, const char *folder) {
    if (!starts_with(path, folder))
        return NULL;
    const char *rest = path + strlen(folder);
    return *rest == '/' ? rest + 1 : !*rest || ends_with(folder, "/") ? rest : NULL;
}

char *find_program(const char *name) {
    if (strchr(name, '/'))
        return is_file(name) ? absolute_path(name) : NULL;
    AUTO_FREE char *folders = copy_text(getenv("PATH") ? getenv("PATH") : "/usr/bin:/bin");
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *path = format("%s/%s", *folder ? folder : ".", name);
        if (is_file(path) && access(path, X_OK) == 0)
            return absolute_path(path);
    }
    return NULL;
}

char *resource_path(const char *name) {
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        die(EXIT_CANNOT_TEST, "/proc is not mounted");
    for (int i = 0; i < 2 && strrchr(self, '/'); i++)
        *strrchr(self, '/') = 0;
    return format("%s/lib/gilstress/%s", self, name);
}

bool is_checkout(void) {
    AUTO_FREE char *builder = resource_path("fuzz/build");
    return is_file(builder);
}

const char *command_name(void) {
    const char *launcher = getenv("GILSTRESS_COMMAND");
    const char *called = launcher ? launcher : (const char *)getauxval(AT_EXECFN);
    AUTO_FREE char *on_path = find_program(base_name(called));
    return on_path && strcmp(on_path, called) == 0 ? base_name(called) : called;
}

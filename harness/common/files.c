#include "common/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

char *read_text_file(const char *path) {
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    char *text = allocate(LARGEST_INPUT + 2); /* untouched pages cost nothing */
    size_t length = fread(text, 1, LARGEST_INPUT + 1, file);
    int error = ferror(file) ? errno : length > LARGEST_INPUT ? EFBIG : 0;
    fclose(file);
    char *result = error ? NULL : copy_text(text + (starts_with(text, "\xef\xbb\xbf") ? 3 : 0));
    free(text);
    errno = error;
    return result;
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

bool write_text_file(const char *path, const char *text, struct problem *problem) {
    struct stat status;
    bool special = lstat(path, &status) == 0 && !S_ISREG(status.st_mode); /* /dev/stdout, a pipe, a link */
    AUTO_FREE char *draft = special ? copy_text(path) : format("%s.%d.part", path, gettid());
    AUTO_FREE char *folder = format("%.*s.", (int)(base_name(path) - path), path);
    FILE *file = make_folders(folder) ? fopen(draft, "we") : NULL;
    bool written = file && fputs(text, file) >= 0;
    if (file && fclose(file) == 0 && written && (special || rename(draft, path) == 0))
        return true;
    refuse(problem, EXIT_USAGE, "cannot write %s: %s", path, strerror(errno));
    if (!special)
        unlink(draft);
    return false;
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

json_t *read_json_file(const char *path, const char *what, struct problem *problem) {
    AUTO_FREE char *text = read_text_file(path);
    json_error_t error;
    json_t *value = text ? json_loads(text, JSON_REJECT_DUPLICATES, &error) : NULL;
    if (!text)
        refuse(problem, EXIT_USAGE, "cannot read the %s %s: %s", what, path, strerror(errno));
    else if (!value)
        refuse(problem, EXIT_USAGE, "%s is not a whole %s: line %d: %s", path, what, error.line, error.text);
    return value;
}

bool write_json_file(const char *path, const json_t *value, struct problem *problem) {
    AUTO_FREE char *text = json_dumps(value, JSON_INDENT(1) | JSON_REAL_PRECISION(6));
    extend(&text, "\n");
    return write_text_file(path, text, problem);
}

json_t *json_text(const char *text) {
    AUTO_FREE char *safe = text ? printable(text) : NULL;
    return safe ? json_string(safe) : json_null();
}

json_t *json_from_strings(const struct strings *list) {
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++) {
        json_t *exact = json_string(list->items[i]);
        json_array_append_new(array, exact ? exact : json_text(list->items[i]));
    }
    return array;
}

bool strings_from_json(const json_t *array, struct strings *list) {
    size_t index;
    const json_t *item;
    json_array_foreach (array, index, item) {
        if (!json_is_string(item))
            return false;
        strings_add(list, "%s", json_string_value(item));
    }
    return !array || json_is_array(array);
}

#include "common/inputs.h"

#include "common/files.h"

#include <sys/stat.h>

struct input {
    char *path, *description;
};

static struct input *inputs;
static size_t input_count;

void add_input(const char *role, const char *path) {
    if (path && is_file(path))
        *APPEND(inputs, input_count) = (struct input){resolved_path(path), format("%s %s", role, path)};
}

const char *describe_input(const char *path) {
    /* The kernel cannot follow "new/../v.py" yet, but writing there would make the folder first. */
    AUTO_FREE char *resolved = resolved_path(path);
    struct stat status, input;
    if (stat(resolved, &status) != 0)
        return NULL;
    /* An input's inode is looked up each time, since an editor may have saved it anew and freed the old one.
     */
    for (size_t i = 0; i < input_count; i++)
        if (stat(inputs[i].path, &input) == 0 && input.st_dev == status.st_dev &&
            input.st_ino == status.st_ino)
            return inputs[i].description;
    return NULL;
}

const char *describe_input_in(const char *folder) {
    AUTO_FREE char *resolved = resolved_path(folder);
    for (size_t i = 0; i < input_count; i++)
        if (path_below(inputs[i].path, resolved))
            return inputs[i].description;
    return NULL;
}

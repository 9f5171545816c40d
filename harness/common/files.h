/* Files, JSON and other programs. */
#ifndef GS_COMMON_FILES_H
#define GS_COMMON_FILES_H

#include "common/util.h"

#include <jansson.h>

#ifndef LARGEST_INPUT
/* Bytes, of any file that we read whole. The longest replay that we can write is a little smaller. */
#define LARGEST_INPUT (80 << 20)
#endif
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The text of a file, without a byte order mark; NULL with errno set. A file that holds a NUL, as one in
 * UTF-16 does, gives EILSEQ. */
char *read_text_file(const char *path);
/* Replaces the file in one step, so that a reader never sees half of it. Makes its folder. Refuses to
 * replace one of the command's inputs. */
bool write_file(const char *path, const void *data, size_t size, struct problem *problem);
bool write_text_file(const char *path, const char *text, struct problem *problem);
bool make_folders(const char *path);
/* The last `limit` bytes of an open file. */
char *read_tail(int fd, size_t limit);
bool is_file(const char *path);
bool is_folder(const char *path);
/* With no link followed, as a virtual environment's interpreter needs. */
char *absolute_path(const char *path);
/* Absolute, with every link followed, also where the file or some of its folders do not exist yet. */
char *resolved_path(const char *path);
/* The rest of `path` if it is spelt as a path in `folder`: "" for the folder itself. Else NULL. */
const char *path_below(const char *path, const char *folder);
/* As a shell would find it; NULL if it would not. */
char *find_program(const char *name);
/* One of the files that are installed beside the supervisor. */
char *resource_path(const char *name);
/* Whether we run from a checkout's build folder, and not from an installation. */
bool is_checkout(void);
/* How the user calls us: by name if PATH leads here, and else by path. */
const char *command_name(void);

/* json.c. `what` names the kind of file in a message. */
json_t *read_json_file(const char *path, const char *what, struct problem *problem);
bool write_json_file(const char *path, const json_t *value, struct problem *problem);
/* A string of any bytes, made printable; null for NULL. */
json_t *json_text(const char *text);
json_t *json_from_strings(const struct strings *list);
/* False unless `array` is NULL or an array of strings. */
bool strings_from_json(const json_t *array, struct strings *list);

/* programs.c. Runs a program to its end, and returns its exit status, or -1. `environment` adds to ours. With
 * `output`, captures the end of what it prints; without, it shares our terminal and prints to our standard
 * error. */
int run_program(const struct strings *arguments, const char *folder, const struct strings *environment,
                char **output);
/* Replaces or adds NAME=VALUE. */
void set_variable(struct strings *environment, const char *entry);
const char *get_variable(const struct strings *environment, const char *name);
struct strings current_environment(void);

#endif

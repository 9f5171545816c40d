/* The files that this command reads, which nothing that it writes may replace. They are compared by device
 * and inode, so no other spelling or link hides one. All are added before any thread is started. */
#ifndef GS_COMMON_INPUTS_H
#define GS_COMMON_INPUTS_H

/* `role` is what messages call it, such as "the script". Anything but a regular file is passed over. */
void add_input(const char *role, const char *path);
/* As in "the script v.py", if writing to `path` would replace an input; else NULL. */
const char *describe_input(const char *path);
/* The same for the first input that lies anywhere in `folder`. */
const char *describe_input_in(const char *folder);

#endif

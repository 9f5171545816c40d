/* A program's TMPDIR as its set-up left it. Each run starts with that, whatever the one before did there. */
#ifndef GS_WORKERS_SCRATCH_H
#define GS_WORKERS_SCRATCH_H

struct saved_file;

struct saved_file *scratch_save(const char *folder);
/* Restores as much as it can, and follows no link. Files are rewritten in place, so the program's open
 * descriptors stay valid. */
void scratch_restore(const char *path, const struct saved_file *saved);
void scratch_free(struct saved_file *saved);

#endif

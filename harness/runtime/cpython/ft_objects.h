/* Private to the two checks of objects on a free-threaded build, ft_freed.c and ft_destroyed.c. */
#ifndef GS_CPYTHON_FT_OBJECTS_H
#define GS_CPYTHON_FT_OBJECTS_H

#include "runtime/cpython/api.h"

/* The start of every object in such a build. */
struct gs_ft_header {
    uintptr_t owner; /* the thread that may change local_count */
    uint16_t flags;
    uint8_t mutex, gc_bits;
    uint32_t local_count;
    ssize_t shared_count; /* the low two bits are a state */
    PyObject *type;
};

/* One destruction or one free. The two are numbered together, since a plan can watch only one number. */
struct gs_ft_death {
    struct gs_ft_header *object;
    PyObject *type;
    uint32_t serial, thread;
};

/* ft_freed.c */
/* The calling thread, if it has the turn in a run. Only that thread may record a death. */
struct gs_thread *gs_ft_witness(void);
struct gs_ft_death gs_ft_record_death(struct gs_thread *self, struct gs_ft_header *object);
/* Ends the run. `how` says what was done to the dead object, as in "a list was destroyed twice". */
void gs_ft_fail(enum gs_failure_kind kind, const struct gs_ft_death *death, const char *how);
/* Says where in its block the object lies, which the allocator is not told. */
void gs_ft_expect_free(const struct gs_ft_header *object);

/* ft_destroyed.c */
bool gs_ft_is_string(const struct gs_ft_header *object);
/* The destruction that sent the object to a free list, if that is still known; else `death` itself. */
const struct gs_ft_death *gs_ft_destruction_before(const struct gs_ft_death *death);

/* block_notes.c */
/* A byte, zero at first, for the 16 bytes at `address`. It is NULL if there is no room for it, or if it does
 * not exist yet and `create` is false. Any thread may call this. */
uint8_t *gs_block_note(const void *address, bool create);

#endif

/* Tells which allocations may be of containers, the only objects that can make a collection due.
 *
 * A free-threaded build keeps containers in heaps of their own. Each thread state holds those heaps and a
 * pointer to the current one, which leaves the plain heap only while a container is being allocated. Where
 * that pointer lies changes between patch releases, so we find it by watching one such allocation. */
#include "runtime/cpython/api.h"

#include <string.h>

#define SMALLEST_CONTAINER 40 /* bytes, with the GIL: two headers and one reference */
#define SEARCHED_WORDS 512    /* the pointer is near word 110, and the heaps alone are longer than this */
#define LARGEST_STATE (64 << 10)

static size_t pointer_index;     /* 0 if we have not found it */
static size_t plain_heap_offset; /* from the start of a thread state */

static struct {
    PyMemAllocatorEx allocator;
    const uintptr_t *state;
    uintptr_t at_rest[SEARCHED_WORDS];
} experiment;

static void *watch_allocation(void *context, size_t size) {
    const uintptr_t *state = experiment.state, *at_rest = experiment.at_rest, start = (uintptr_t)state;
    for (size_t i = 1; i < SEARCHED_WORDS && !pointer_index; i++)
        if (state[i] != at_rest[i] && state[i] - start < LARGEST_STATE &&
            at_rest[i] - start < LARGEST_STATE) {
            pointer_index = i;
            plain_heap_offset = at_rest[i] - start;
        }
    return experiment.allocator.malloc(context, size);
}

void gs_containers_attach(void) {
    if (!py.free_threaded || pointer_index)
        return;
    py.PyMem_GetAllocator(PYMEM_DOMAIN_OBJ, &experiment.allocator);
    PyMemAllocatorEx watching = experiment.allocator;
    watching.malloc = watch_allocation;
    py.PyMem_SetAllocator(PYMEM_DOMAIN_OBJ, &watching);
    experiment.state = py.PyGILState_GetThisThreadState();
    memcpy(experiment.at_rest, experiment.state, sizeof experiment.at_rest);
    py.Py_DecRef(py.PySet_New(NULL)); /* Sets have no free list, so this one is really allocated. */
    py.PyMem_SetAllocator(PYMEM_DOMAIN_OBJ, &experiment.allocator);
}

bool gs_may_be_container(size_t size) {
    if (!py.free_threaded)
        return size >= SMALLEST_CONTAINER;
    const uintptr_t *state = py.PyGILState_GetThisThreadState();
    return !pointer_index || (state && state[pointer_index] - (uintptr_t)state != plain_heap_offset);
}

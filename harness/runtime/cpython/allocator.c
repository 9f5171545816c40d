/* Hooks on Python's two allocators that need the GIL. Each call is checked for it; an object's allocation
 * is a chance to collect; and on a free-threaded build, where a thread can be preempted anywhere, it is a
 * scheduling point inside C code. */
#include "runtime/cpython/api.h"

#include <dlfcn.h>
#include <string.h>

static PyMemAllocatorEx objects, memory;
static bool own_heap, checks_ft_objects;
static gs_builtin *count_blocks, *print_statistics;
void (*gs_allocation_watcher)(void);

__attribute__((always_inline)) static inline struct gs_thread *enter(const char *operation,
                                                                     const void *block) {
    struct gs_thread *self = gs_known();
    if (!self)
        return NULL;
    gs_allocator_calls += gs.plan.calibrate;
    if (py.free_threaded) {
        if (gs_thread_count > 1 && gs_controlled())
            gs_point(self, GS_EV_EDGE, NULL, GS_CALLER);
    } else if (!gs_python_of(self)->holds_gil) {
        gs_python_hooks.allocates_without_gil(self, operation, block);
        return NULL;
    } else if (self->state == GS_LOOSE) {
        gs_rejoin(self);
    }
    return self;
}

static inline void *noted(void *block, size_t size) {
    if (checks_ft_objects)
        gs_ft_allocated(block, size);
    return block;
}

static void *observed(void *block, size_t size) {
    GS_TELL_OBSERVER(mark, GS_ACCESS_ALLOCATE, block, size < UINT32_MAX ? size : UINT32_MAX);
    return block;
}

static void *allocate_object(void *context, size_t size) {
    (void)context;
    struct gs_thread *self = enter("allocated", NULL);
    if (self) {
        gs_gil_on_allocation();
        if (gs.running)
            gs_gc_on_allocation(self, size);
        else if (gs_allocation_watcher)
            gs_allocation_watcher();
    }
    void *block = own_heap && size <= GS_HEAP_LARGEST ? gs_heap_allocate(size) : NULL;
    return observed(block ? block : noted(objects.malloc(objects.context, size), size), size);
}

static void *allocate_zeroed_object(void *context, size_t count, size_t size) {
    if (count > GS_HEAP_LARGEST || size > GS_HEAP_LARGEST || count * size > GS_HEAP_LARGEST) {
        enter("allocated", NULL);
        return observed(objects.calloc(objects.context, count, size), count * size);
    }
    void *block = allocate_object(context, count * size);
    return block ? memset(block, 0, count * size) : NULL;
}

static void *allocate_memory(void *context, size_t size) {
    (void)context;
    enter("allocated", NULL);
    return observed(memory.malloc(memory.context, size), size);
}

static void *allocate_zeroed_memory(void *context, size_t count, size_t size) {
    (void)context;
    enter("allocated", NULL);
    return observed(memory.calloc(memory.context, count, size), count * size);
}

/* CPython's two allocators are the same one underneath, so an extension can free with one what it got from
 * the other. That has to work here too. */
static void release(void *context, void *block) {
    const PyMemAllocatorEx *underlying = context;
    if (block && !(checks_ft_objects && gs_ft_take_dying_string(block)))
        enter("freed", underlying == &objects ? block : NULL);
    gs_python_hooks.frees(block);
    if (gs_heap_owns(block))
        gs_heap_free(block);
    else if (!checks_ft_objects || (block = gs_ft_hold_back(block)))
        underlying->free(underlying->context, block);
}

static void *resize(void *context, void *block, size_t size) {
    const PyMemAllocatorEx *underlying = context;
    enter("resized", NULL);
    if (checks_ft_objects)
        gs_ft_resizing(block);
    if (!gs_heap_owns(block))
        return noted(underlying->realloc(underlying->context, block, size),
                     underlying == &objects ? size : 0);
    size_t old_size = gs_heap_size_of(block);
    if (size <= old_size)
        return block;
    void *moved = size <= GS_HEAP_LARGEST ? gs_heap_allocate(size) : NULL;
    if (!moved && !(moved = underlying->malloc(underlying->context, size)))
        return NULL;
    memcpy(moved, block, old_size);
    gs_heap_free(block);
    return moved;
}

/* CPython reports on its allocator only if it finds that allocator's own malloc installed. So we put that
 * back for the length of the call. It ignores its context, so another thread may safely call either. */
static PyObject *call_unhooked(gs_builtin *original, PyObject *module) {
    PyMemAllocatorEx hooked;
    py.PyMem_GetAllocator(PYMEM_DOMAIN_OBJ, &hooked);
    if (hooked.malloc != allocate_object || objects.context)
        return original(module, NULL, NULL, NULL);
    PyMemAllocatorEx plain = hooked;
    plain.malloc = objects.malloc;
    py.PyMem_SetAllocator(PYMEM_DOMAIN_OBJ, &plain);
    PyObject *result = original(module, NULL, NULL, NULL);
    py.PyMem_SetAllocator(PYMEM_DOMAIN_OBJ, &hooked);
    return result;
}

static PyObject *on_count_blocks(PyObject *module, PyObject *a, void *b, void *c) {
    (void)a, (void)b, (void)c;
    PyObject *counted = call_unhooked(count_blocks, module);
    if (!counted)
        return NULL;
    long count = py.PyLong_AsLong(counted);
    py.Py_DecRef(counted);
    /* An answer of 0 says that the allocator keeps no count, as with PYTHONMALLOC=malloc. */
    return py.PyLong_FromLong(count ? count + gs_heap_live_blocks() - gs_ft_held_blocks() : 0);
}

static PyObject *on_print_statistics(PyObject *module, PyObject *a, void *b, void *c) {
    (void)a, (void)b, (void)c;
    return call_unhooked(print_statistics, module);
}

void gs_allocator_attach(void) {
    PyMemAllocatorEx current;
    py.PyMem_GetAllocator(PYMEM_DOMAIN_OBJ, &current);
    if (current.malloc == allocate_object)
        return; /* the interpreter has been started a second time */
    objects = current;
    if (!count_blocks) {
        count_blocks = gs_replace_builtin(py.PySys_GetObject("getallocatedblocks"), on_count_blocks);
        print_statistics = gs_replace_builtin(py.PySys_GetObject("_debugmallocstats"), on_print_statistics);
    }
    py.PyMem_GetAllocator(PYMEM_DOMAIN_MEM, &memory);
    /* Debug hooks, tracemalloc and ASan all want to see each block, and poison by themselves. */
    bool may_poison = gs_takes_turns() && !objects.context && !dlsym(RTLD_DEFAULT, "__asan_init");
    dlerror();
    own_heap = may_poison && !py.free_threaded;
    checks_ft_objects = may_poison && py.free_threaded && gs_ft_attach();
    if (own_heap)
        gs_heap_init();
    py.PyMem_SetAllocator(PYMEM_DOMAIN_OBJ, &(PyMemAllocatorEx){&objects, allocate_object,
                                                                allocate_zeroed_object, resize, release});
    py.PyMem_SetAllocator(PYMEM_DOMAIN_MEM, &(PyMemAllocatorEx){&memory, allocate_memory,
                                                                allocate_zeroed_memory, resize, release});
}

/* The dynamic loader: its lock, and which libraries dlclose() takes away. dlopen() has no wrapper, because
 * it finds $ORIGIN and the search path by its caller's address. */
#include "runtime/intercept/intercept.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#define MAX_CLOSED 512 /* loaded libraries that dlclose() can keep track of */
#define NAME_SIZE 128

static const pthread_mutex_t *load_lock;

/* Finds the loader's main lock inside _rtld_global. While dl_iterate_phdr() calls this function, the thread
 * holds another lock of the loader, and the main lock lies just before that one in memory. */
static int find_lock(struct dl_phdr_info *info, size_t size, void *loader_state) {
    (void)info, (void)size;
    Dl_info found;
    const ElfW(Sym) *symbol = NULL;
    dladdr1(loader_state, &found, (void **)&symbol, RTLD_DL_SYMENT);
    size_t length = symbol ? symbol->st_size : 0;
    for (size_t at = sizeof *load_lock; at + sizeof *load_lock <= length; at += sizeof(void *)) {
        const pthread_mutex_t *lock = (const pthread_mutex_t *)((char *)loader_state + at);
        if (lock->__data.__owner == gs_syscall(SYS_gettid) && lock->__data.__count == 1 &&
            lock[-1].__data.__kind == PTHREAD_MUTEX_RECURSIVE_NP)
            load_lock = lock - 1;
    }
    return 1;
}

void gs_loader_init(void) {
    void *loader_state = dlsym(RTLD_DEFAULT, "_rtld_global");
    if (loader_state)
        dl_iterate_phdr(find_lock, loader_state);
    gs_sched.loader_lock = load_lock;
    gs_sched.loader_owner = load_lock ? &load_lock->__data.__owner : NULL;
}

struct library {
    uintptr_t start, end;
    char name[NAME_SIZE];
};

struct libraries {
    size_t count;
    struct library items[MAX_CLOSED];
};

static struct library describe(const struct dl_phdr_info *info) {
    struct library library = {.start = UINTPTR_MAX};
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum; part++) {
        uintptr_t start = info->dlpi_addr + part->p_vaddr;
        if (part->p_type == PT_LOAD && start < library.start)
            library.start = start;
        if (part->p_type == PT_LOAD && start + part->p_memsz > library.end)
            library.end = start + part->p_memsz;
    }
    strncpy(library.name, basename(info->dlpi_name), NAME_SIZE - 1);
    return library;
}

static int remember(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    struct libraries *libraries = data;
    libraries->items[libraries->count++] = describe(info);
    return libraries->count == MAX_CLOSED;
}

static int strike_out(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    struct libraries *libraries = data;
    uintptr_t start = describe(info).start;
    for (size_t i = 0; i < libraries->count; i++)
        if (libraries->items[i].start == start)
            libraries->items[i].end = 0;
    return 0;
}

GS_EXPORT int dlclose(void *handle) {
    static struct libraries before;
    static atomic_flag in_use; /* a destructor may close another library; the outer call then reports both */
    struct gs_thread *self = gs_controlled();
    if (self)
        gs_point(self, GS_EV_IO, handle, GS_CALLER);
    if (!gs_known() || atomic_flag_test_and_set(&in_use))
        return GS_REAL(dlclose)(handle);
    GS_TELL_OBSERVER(drop_stop);
    before.count = 0;
    dl_iterate_phdr(remember, &before);
    int result = GS_REAL(dlclose)(handle);
    GS_TELL_OBSERVER(after_unload);
    dl_iterate_phdr(strike_out, &before);
    for (const struct library *gone = before.items; gone < before.items + before.count; gone++) {
        struct gs_unload_record *record = gone->end ? gs_log_add(GS_REC_UNLOAD, sizeof *record) : NULL;
        if (record)
            *record = (struct gs_unload_record){record->head,          gs_self->id, gs_log_text(gone->name),
                                                gs_log_stack(gs_self), gone->start, gone->end};
    }
    atomic_flag_clear(&in_use);
    return result;
}

/* dlsym(). An allocator that wants threads, as jemalloc does, asks for the pthread_create() that comes next
 * after its own library. That is libc's, whose threads we would never see, so it gets ours. */
#include "protocol/glibc.h"
#include "runtime/intercept/arch.h"
#include "runtime/intercept/intercept.h"

#include <dlfcn.h>
#include <string.h>

static void *give_own_pthread_create(void) {
    return (void *)pthread_create;
}

/* Another wrapper between ours and libc's asks the same question, and must not be sent back to us. */
static bool is_last_wrapper(void) {
    Dl_info next;
    return dladdr((void *)GS_REAL(pthread_create), &next) && gs_is_libc(next.dli_fname);
}

void *gs_choose_lookup(void *handle, const char *name, uintptr_t caller) {
    bool gets_ours = handle == RTLD_NEXT && gs_takes_turns() &&
                     gs.settings.revision >= GS_FIRST_FAMILY_REVISION && !gs_is_our_code(caller) &&
                     strcmp(name, "pthread_create") == 0 && is_last_wrapper();
    return gets_ours ? (void *)give_own_pthread_create : (void *)GS_REAL_VERSION(dlsym, "GLIBC_2.34");
}

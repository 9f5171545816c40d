/* libc's own functions, behind our wrappers. */
#ifndef GS_BASE_REAL_H
#define GS_BASE_REAL_H

#include <stddef.h>

/* Each use of GS_REAL() puts a slot in one section, and the constructor fills all slots at once. A later
 * look-up would take the loader's lock, which a parked thread could be holding. */
struct gs_real_function {
    void *address;
    const char *name, *version;
    const void *padding; /* the compiler aligns slots to their size */
};
void *gs_resolve(struct gs_real_function *function);
void gs_resolve_real_functions(void);

#define GS_REAL_VERSION(function, symbol_version)                                                      \
    ({                                                                                                 \
        static struct gs_real_function slot __attribute__((section("gs_real"), used, aligned(32))) = { \
            .name = #function, .version = (symbol_version)};                                           \
        (__typeof__(&(function)))(slot.address ? slot.address : gs_resolve(&slot));                    \
    })
#define GS_REAL(function) GS_REAL_VERSION(function, NULL)

#endif

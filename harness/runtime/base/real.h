/* libc's own functions, behind our wrappers. */
#ifndef GS_BASE_REAL_H
#define GS_BASE_REAL_H

#include <stdbool.h>
#include <stddef.h>

/* Each use of GS_REAL() puts a slot in one section, and the constructor fills all slots at once. A later
 * look-up would take the loader's lock, which a parked thread could be holding. */
struct gs_real_function {
    void *address;
    const char *name, *version;
    void *stand_in; /* for a glibc that lacks the function */
};
void *gs_resolve(struct gs_real_function *function);
void gs_resolve_real_functions(void);
extern bool gs_has_real_functions; /* All slots are filled. */

#define GS_REAL_(function, symbol_version, substitute)                                                 \
    ({                                                                                                 \
        static struct gs_real_function slot __attribute__((section("gs_real"), used, aligned(32))) = { \
            .name = #function, .version = (symbol_version), .stand_in = (substitute)};                 \
        (__typeof__(&(function)))(slot.address ? slot.address : gs_resolve(&slot));                    \
    })
#define GS_REAL(function) GS_REAL_(function, NULL, NULL)
/* For a function with several versions, of which dlsym() gives the oldest before glibc 2.36. Where the
 * version that is named does not exist, the function has only its first. */
#define GS_REAL_VERSION(function, symbol_version) GS_REAL_(function, symbol_version, NULL)
/* For a function that is newer than glibc 2.28. */
#define GS_REAL_OR(function, substitute) GS_REAL_(function, NULL, substitute)

#endif

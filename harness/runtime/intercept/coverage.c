/* The callbacks of -fsanitize-coverage. Each edge of such code is a scheduling point, so its data races
 * can be found and replayed. */
#include "runtime/intercept/intercept.h"

__attribute__((always_inline)) static inline void pass_edge(void) {
    struct gs_thread *self = gs_thread_count > 1 ? gs_controlled() : NULL;
    if (self)
        gs_point(self, GS_EV_EDGE, NULL, GS_CALLER);
}

GS_EXPORT void __sanitizer_cov_trace_pc_guard_init(uint32_t *first, const uint32_t *end) {
    for (uint32_t *guard = first; guard < end; guard++)
        *guard = 1;
}

GS_EXPORT void __sanitizer_cov_trace_pc_guard(const uint32_t *guard) {
    (void)guard;
    pass_edge();
}

/* gcc offers only -fsanitize-coverage=trace-pc. */
GS_EXPORT void __sanitizer_cov_trace_pc(void) {
    pass_edge();
}

/* clang's trace-loads and trace-stores add points within a basic block, as between the halves of n++. */
#define ACCESS_CALLBACKS(size)                                        \
    GS_EXPORT void __sanitizer_cov_load##size(const void *address) {  \
        (void)address;                                                \
        pass_edge();                                                  \
    }                                                                 \
    GS_EXPORT void __sanitizer_cov_store##size(const void *address) { \
        (void)address;                                                \
        pass_edge();                                                  \
    }
ACCESS_CALLBACKS(1)
ACCESS_CALLBACKS(2)
ACCESS_CALLBACKS(4)
ACCESS_CALLBACKS(8)
ACCESS_CALLBACKS(16)

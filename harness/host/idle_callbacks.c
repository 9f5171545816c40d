/* The callbacks of -fsanitize-coverage, as functions that do nothing. An extension that was built for the
 * runtime's callbacks cannot be loaded without any, so this library stands in wherever the runtime is absent:
 * in the outer pytest, and in the plain interpreters of an audit. The list follows intercept/coverage.c. */
#define IDLE_CALLBACK(name) \
    __attribute__((visibility("default"))) void __sanitizer_cov_##name(void) {}

IDLE_CALLBACK(trace_pc)
IDLE_CALLBACK(trace_pc_guard)
IDLE_CALLBACK(trace_pc_guard_init)
IDLE_CALLBACK(load1)
IDLE_CALLBACK(load2)
IDLE_CALLBACK(load4)
IDLE_CALLBACK(load8)
IDLE_CALLBACK(load16)
IDLE_CALLBACK(store1)
IDLE_CALLBACK(store2)
IDLE_CALLBACK(store4)
IDLE_CALLBACK(store8)
IDLE_CALLBACK(store16)

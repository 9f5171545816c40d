/* The runtime lives inside the program under test. Rules for all code under runtime/:
 *
 *   - Link only libc, and never call malloc: the program's allocator may be mid-call, or take locks.
 *   - Reach the kernel through gs_syscall() or GS_REAL(), not through a function that we wrap.
 *   - A wrapper may run before the constructor has, on a thread that we never saw, or in a signal
 *     handler. gs_controlled() is NULL then, and the wrapper is just the real function.
 *   - Leave errno as the real function would.
 *   - No decision may depend on an address, a kernel id or the real clock.
 *   - Tracing must not change a run: it allocates nothing and passes no scheduling point.
 *   - Includes point one way: start, snapshot, detect, cpython and observe, intercept, sched, base. A part
 *     may include only later parts. To call an earlier one it declares a table of hooks, which
 *     start/hooks.c fills. */
#ifndef GS_RUNTIME_H
#define GS_RUNTIME_H

#include "protocol/channel.h"
#include "runtime/base/arch.h"
#include "runtime/base/old_glibc.h"

#include <stddef.h>
#include <sys/syscall.h>

#define GS_EXPORT __attribute__((visibility("default")))
#define GS_THREAD_LOCAL __attribute__((tls_model("initial-exec"))) _Thread_local
#define GS_CALLER __builtin_return_address(0)
#define GS_LENGTH(array) (sizeof(array) / sizeof *(array))
#define GS_FOREVER UINT64_MAX
#define GS_MICROSECOND 1000ull
#define GS_MILLISECOND 1000000ull
#define GS_SECOND 1000000000ull

struct gs_runtime {
    struct gs_channel *channel; /* NULL where the runtime is idle, as in a child that runs no Python */
    struct gs_process *process;
    struct gs_settings settings;
    struct gs_plan plan; /* all zero during set-up */
    bool running;        /* the snapshot point has been passed */
    bool is_child;       /* of the run's first process */
    bool spawned;        /* this process has started another */
    enum gs_phase phase;
    int *not_forked; /* the kernel clears it in a forked child */
};
extern struct gs_runtime gs;

static inline bool gs_is_our_code(uintptr_t address) {
    extern const char gs_start[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));
    extern const char gs_end[] __asm__("__etext") __attribute__((visibility("hidden")));
    return address >= (uintptr_t)gs_start && address < (uintptr_t)gs_end;
}

/* process.c */
void gs_set_state(enum gs_state state);
/* Whether this is a child whose standard error goes elsewhere than to the supervisor. */
bool gs_parent_reads_stderr(void);
uint64_t gs_stderr_inode(void);
_Noreturn void gs_exit_now(int status);
/* Ends the process with a message for the user, because it cannot be tested. */
__attribute__((format(printf, 2, 3))) _Noreturn void gs_refuse(int status, const char *format, ...);
/* A broken invariant ends the search as "cannot test", so that it is never taken for the program's failure.
 */
#define GS_ASSERT(condition) \
    (__builtin_expect(!!(condition), 1) ? (void)0 : gs_assertion_failed(#condition, __FILE__, __LINE__))
__attribute__((cold)) _Noreturn void gs_assertion_failed(const char *condition, const char *file, int line);
/* Address space that costs nothing until it is touched; at `hint` if that is free. */
void *gs_reserve(uintptr_t hint, size_t size, int protection);
/* The same, but at exactly `address` unless that is 0; and NULL, not a refusal, if there is no room. */
void *gs_try_reserve(uintptr_t address, size_t size, int protection);
/* Reads up to size - 1 bytes and ends them with a NUL. Returns their number. */
size_t gs_read_file(const char *path, char *buffer, size_t size);
/* Calls `visit` with each numeric name in a folder of /proc. */
void gs_for_each_number(const char *folder, void (*visit)(int number, void *data), void *data);

/* try.c */
/* Calls `function`, and returns false if it faulted. For reading what the program may have freed. */
bool gs_try(void (*function)(void *), void *data);
/* Call this in a fault handler. If the thread is inside gs_try(), it jumps back there and does not return. */
void gs_escape_try(void);
void gs_unblock_faults(void);

/* log.c */
/* A zeroed record of at least `size` bytes, or NULL when the log is full. */
void *gs_log_add(enum gs_record_type type, size_t size);
/* Whether a signal has come while this thread was adding a record. If so, the thread nudges itself
 * afterwards. */
bool gs_log_puts_off_nudge(void);
gs_ref gs_log_ref(const void *record);
gs_ref gs_log_text(const char *text);
/* Returns NULL if the process has given this warning already. */
__attribute__((format(printf, 2, 3))) struct gs_warning_record *gs_warn(enum gs_warning_kind kind,
                                                                        const char *format, ...);
/* Tells the user, in a full sentence, of something that the search leaves out. */
__attribute__((format(printf, 2, 3))) void gs_note(enum gs_note_kind kind, const char *format, ...);
void gs_log_begin_run(void);

/* unwind.c */
struct gs_native_frame {
    uintptr_t pc, stack_pointer;
    uintptr_t *slot; /* where on the stack that return address is kept */
};
/* The registers of the program's code that has called into the runtime. */
void gs_context_of_caller(struct gs_context *context);
size_t gs_unwind(struct gs_native_frame *frames, size_t capacity);

#endif

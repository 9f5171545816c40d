/* What comes out of a run: a log of records. A record refers to another by its offset in the log. */
#ifndef GS_PROTOCOL_RECORDS_H
#define GS_PROTOCOL_RECORDS_H

#include "protocol/processor.h"
#include "protocol/schedule.h"

#include <string.h>

typedef uint32_t gs_ref; /* 0: none */

/* Each type of record, with the structure that it begins with. */
#define GS_RECORDS(X)                             \
    X(UNFINISHED, gs_record)                      \
    X(TEXT, gs_text_record)                       \
    X(STACK, gs_stack_record)                     \
    X(THREAD, gs_thread_record)                   \
    X(EVENT, gs_event_record)                     \
    X(FAILURE, gs_failure_record)                 \
    X(DUMP, gs_dump_record)                       \
    X(MAPS, gs_text_record) /* /proc/self/maps */ \
    X(WARNING, gs_warning_record)                 \
    X(UNLOAD, gs_unload_record)                   \
    X(DIVERGENCE, gs_divergence_record)           \
    X(NOTE, gs_note_record)                       \
    X(SAMPLE, gs_sample_record)                   \
    X(INSPECTION, gs_inspection_record)           \
    X(USE, gs_use_record)                         \
    X(FILE, gs_file_record) /* in files.h */      \
    X(EXIT, gs_exit_record)

enum gs_record_type {
#define X(name, structure) GS_REC_##name,
    GS_RECORDS(X)
#undef X
        GS_REC_TYPES
};

struct gs_record {
    uint32_t size; /* of the whole record, a multiple of 8 */
    uint16_t type;
    uint16_t process; /* index into the channel's processes */
};

struct gs_text_record {
    struct gs_record head;
    char text[];
};

/* Whether the file is part of the package that runs the program for us. */
static inline bool gs_is_our_python_file(const char *file) {
    return strstr(file, "/lib/gilstress/python/") != NULL;
}

#define GS_STACK_PCS 24

struct gs_stack_record {
    struct gs_record head;
    gs_ref python; /* text: "file\tline\tfunction\n" for each frame, innermost first */
    uint32_t depth;
    uint64_t pcs[GS_STACK_PCS]; /* return addresses */
};

/* Written at a thread's creation, and again when it gets a name. */
struct gs_thread_record {
    struct gs_record head;
    uint32_t id;
    uint64_t entry; /* the start routine */
    char path[GS_PATH_MAX];
    char name[48];
};

/* What a traced run logs beside its scheduling points, numbered on from enum gs_event. */
#define GS_MARKS(X)                                                                       \
    X(SWITCH, "switch")     /* other: the thread that runs next */                        \
    X(FORCED, "forced")     /* object: GS_FORCED(); other: the argument */                \
    X(ACQUIRED, "acquired") /* other: enum gs_wait_kind */                                \
    X(BLOCKED, "blocked")   /* other: enum gs_wait_kind */                                \
    X(LOCK_MADE, "lock-made")                                                             \
    X(GIL_HELD, "gil-held") /* the GIL has a new holder */                                \
    X(GC_START, "gc-start") /* other: the generation */                                   \
    X(GC_STOP, "gc-stop")                                                                 \
    X(DYING, "dying")         /* the object's count is 0 and it is still tracked */       \
    X(TIMED_OUT, "timed-out") /* a stall was part of the wait; other: its length, or 0 */ \
    X(FORK, "fork")                                                                       \
    X(PHASE, "phase") /* other: enum gs_phase */

enum gs_mark {
    GS_MARK_BEFORE_FIRST = GS_EV_COUNT - 1,
#define X(name, text) GS_MARK_##name,
    GS_MARKS(X)
#undef X
        GS_MARK_END
};

#define GS_FORCED(action, event) ((uint64_t)(action) | (uint64_t)(event) << 8)

struct gs_event_record {
    struct gs_record head;
    uint32_t thread, what; /* enum gs_event or enum gs_mark */
    uint32_t site;
    gs_ref stack;
    uint64_t count, step, time, object, other;
};

#define GS_FAILURE_KINDS(X)             \
    X(DOUBLE_DEALLOC, "double-dealloc") \
    X(USE_AFTER_FREE, "use-after-free") \
    X(NO_GIL, "no-gil")                 \
    X(DEADLOCK, "deadlock")             \
    X(HANG, "hang")                     \
    X(CRASH, "crash")                   \
    X(EXCEPTION, "exception")           \
    X(EXIT_STATUS, "exit-status")

enum gs_failure_kind {
#define X(name, text) GS_FAIL_##name,
    GS_FAILURE_KINDS(X)
#undef X
        GS_FAIL_KINDS
};

enum gs_phase { GS_PHASE_IMPORT, GS_PHASE_RUN, GS_PHASE_FINALIZE, GS_PHASE_EXIT, GS_PHASES };

struct gs_failure_record {
    struct gs_record head;
    uint32_t kind, phase;
    uint32_t thread;
    uint32_t other_thread; /* who was destroying, or had freed, the object */
    gs_ref stack;          /* an exception's traceback */
    gs_ref other_stack;
    gs_ref subject; /* text: the type concerned */
    gs_ref message;
    /* Of an exception that was raised again, as by a future: the name of the thread that raised it first, as
     * a text. `other_stack` is then the part of the traceback that was that thread's. */
    gs_ref origin;
    uint32_t free_serial; /* from 1: which free of the run it was, for gs_plan.watched_free */
    int32_t signal, signal_code;
    uint8_t provisional; /* counts only if the run ends badly: a parent may expect its child to crash */
    uint8_t lacks_gil;   /* the thread did not hold the GIL of a running interpreter that has one */
    uint8_t is_detached; /* it had no thread state attached, in a running interpreter that has no GIL */
    uint64_t address;    /* of the fault, or of the object */
    uint64_t step;
};

#define GS_WAIT_KINDS(X)                                       \
    X(NONE, "nothing")                                         \
    X(GIL, "the GIL")                                          \
    X(MUTEX, "a mutex")                                        \
    X(READ_LOCK, "a read-write lock")                          \
    X(WRITE_LOCK, "a read-write lock")                         \
    X(SPINLOCK, "a spinlock")                                  \
    X(ONCE, "a one-time initialisation")                       \
    X(GUARD, "the guard of a C++ static variable")             \
    X(LOADER, "the dynamic loader's lock")                     \
    X(JOIN, "the end of a thread")                             \
    X(PYTHON_LOCK, "a Python lock")                            \
    X(SEMAPHORE, "a semaphore")                                \
    X(FUTEX, "a futex")                                        \
    X(CONDITION, "a condition variable")                       \
    X(BARRIER, "a barrier")                                    \
    X(SLEEP, "the end of a sleep")                             \
    X(STALL, "the end of a forced stall")                      \
    X(IO, "input or output")                                   \
    X(CHILD, "a child process")                                \
    X(SIGNAL, "a signal")                                      \
    X(UNSEEN, "a system call that gilstress does not control") \
    X(FILE_LOCK, "a file lock")

enum gs_wait_kind {
#define X(name, text) GS_WAIT_##name,
    GS_WAIT_KINDS(X)
#undef X
        GS_WAIT_KIND_COUNT
};

/* Only its owner can end a wait of such a kind. Any thread may release a Python lock. */
static inline bool gs_wait_has_true_owner(uint32_t kind) {
    return kind >= GS_WAIT_GIL && kind <= GS_WAIT_JOIN;
}

/* One thread at the moment of a failure. */
struct gs_dump_record {
    struct gs_record head;
    uint32_t thread;
    uint32_t wait;  /* enum gs_wait_kind */
    uint32_t owner; /* the thread that holds what this one waits for */

    gs_ref python;      /* text, as in a stack record */
    uint8_t owner_gone; /* it has ended, or fork() left it behind */
    uint8_t timed, holds_gil, collecting;
    uint8_t long_blocked; /* it has not run for a second of virtual time */
    uint8_t is_spinning;  /* it goes round a loop that has been proved never to end */
    uint8_t is_loaders;   /* the futex for which it waits is a lock of the dynamic loader */
    uint32_t named_owner; /* the thread that the lock's own memory names as its owner, where that was seen */
    gs_ref lock_name;     /* text: the module's global that holds the lock */
    uint64_t object;
    uint64_t registers[GS_REGISTERS];
    uint64_t stack_size; /* bytes copied from the stack pointer upwards */
    unsigned char stack[];
};

#define GS_WARNING_KINDS(X)           \
    X(DYING_TRACKED, "dying-tracked") \
    X(LOCK_ORDER, "lock-order")       \
    X(UNRAISABLE, "unraisable")       \
    X(UNCONTROLLED, "uncontrolled")   \
    X(NOT_ATOMIC, "not-atomic")

enum gs_warning_kind {
#define X(name, text) GS_WARN_##name,
    GS_WARNING_KINDS(X)
#undef X
        GS_WARN_KINDS
};

struct gs_warning_record {
    struct gs_record head;
    uint32_t kind;
    gs_ref text;
    uint32_t places[2]; /* lock-order: where each of the two locks is taken first */
    /* For lock-order: a hash of each of the two threads with its place, the earlier one first. */
    uint32_t sides[2];
};

/* A note says what a search left out or gave up. Result files hold the names, so a name never changes. */
#define GS_NOTE_KINDS(X)                  \
    X(OTHER, "other")                     \
    X(FEW_RUNS, "few-runs")               \
    X(ONE_THREAD, "one-thread")           \
    X(CONTROL_LOST, "control-lost")       \
    X(GIL_ENABLED, "gil-enabled")         \
    X(COLD, "cold")                       \
    X(REPEATED_IMPORT, "repeated-import") \
    X(SETTING, "setting")                 \
    X(DISMISSED, "dismissed")             \
    X(UNSEARCHED, "unsearched")

enum gs_note_kind {
#define X(name, text) GS_NOTE_##name,
    GS_NOTE_KINDS(X)
#undef X
        GS_NOTE_KIND_COUNT
};

struct gs_note_record {
    struct gs_record head;
    uint32_t kind;
    gs_ref text;
};

/* Where a thread was at one of several moments just before a run was stopped as hung. */
struct gs_sample_record {
    struct gs_record head;
    uint32_t thread;
    gs_ref python; /* text, as in a stack record */
};

/* The run was ended at a stop whose length is GS_INSPECTION, or at the plan's inspected_allocation. The
 * thread has a dump. */
struct gs_inspection_record {
    struct gs_record head;
    uint32_t thread;
    gs_ref type;     /* text: of the Python object that holds the memory, if one does */
    uint64_t memory; /* that the instruction is about to touch, or the new block */
    uint64_t offset; /* in that object */
    /* Otherwise, of the Python objects that the thread works with: the one that points nearest below the
     * memory. */
    gs_ref owner_type, owner_name; /* texts; the name is that of a global */
    uint64_t owner_pointer;
};

/* python/gilstress/shadow/things.py has the same numbers. */
enum gs_use_kind {
    GS_USE_READ,
    GS_USE_TEST, /* a read that decides a branch */
    GS_USE_ITERATE,
    GS_USE_WRITE,
    GS_USE_CALL,   /* of a native method, which may read or write its object */
    GS_USE_LOCKS,  /* no use: the locks that the thread holds have changed */
    GS_USE_FORCED, /* no use: the override whose index is in `key` has taken effect */
    GS_USE_HALTED, /* no use: the thread waits for a lock, which the thread in `key` holds */
    GS_USE_TASK,   /* no use: those that follow are by the task whose number is in `key`, or by none for 0 */
    GS_USE_KINDS
};

/* In a shadowed run, Python code has used an attribute, a global, an item or a whole container. */
struct gs_use_record {
    struct gs_record head;
    uint32_t thread;
    uint16_t kind;
    uint8_t collecting;
    gs_ref python;      /* text, as in a stack record */
    gs_ref name, value; /* texts: what the program calls the thing, and what was read or written */
    uint64_t count;     /* the thread's count of instructions, this one included */
    uint64_t object;
    uint64_t key;   /* a hash of the attribute's name or the item's key; 0 for the whole object */
    uint64_t locks; /* a bit for each lock that the thread holds; several locks may share a bit */
    /* In a survey: the spot of the thread's last point, and of its last one before it took its newest lock.
     */
    uint32_t spot, spot_before_lock;
};

/* A child process has called exit() or _exit() with a status other than 0. */
struct gs_exit_record {
    struct gs_record head;
    uint32_t thread;
    int32_t status;
    uint64_t errors_end; /* the size of the run's standard error by then; 0 if the child's goes elsewhere */
};

struct gs_unload_record {
    struct gs_record head;
    uint32_t thread;
    gs_ref name, stack;
    uint64_t start, end;
};

/* The first given override that did not fit. */
struct gs_divergence_record {
    struct gs_record head;
    struct gs_override expected;
    gs_ref stack;
    uint32_t site; /* the site that the thread was really at */
    uint64_t step;
};

/* glibc fills freed memory with this byte, and fresh memory with its complement. */
#define GS_PERTURB_BYTE 0xdb
#define GS_PERTURB_WORD (GS_PERTURB_BYTE * 0x0101010101010101u)

#endif

/* What comes out of a run whose plan says `observe`: a log of its accesses to native memory, in order.
 *
 * Only the thread that has the turn writes to the log. So a record does not name its thread: it belongs to
 * that of the last GS_ACCESS_ANCHOR. The log is a sample. It leaves out the stack, thread-local storage, the
 * runtime, the loader and malloc; times when the process has one thread; child processes; and all but the
 * first few hundred executions of an instruction in one turn. analysis/conflicts/access_log.h reads it. */
#ifndef GS_PROTOCOL_ACCESSES_H
#define GS_PROTOCOL_ACCESSES_H

#include "protocol/stops.h"

#define GS_MAX_ACCESS_RECORDS (1u << 21)
#define GS_MAX_ACCESSORS (1u << 18)
#define GS_MAX_LIBRARIES 1024
#define GS_CACHE_ADDRESS_SPACE (100u << 20) /* that the program gives up for translated code */

/* Records that are not accesses. Each comment says what `address` and `detail` hold. */
enum gs_access_mark {
    GS_ACCESS_PLACE,     /* comes just before an anchor: overrides made so far; the site of the point */
    GS_ACCESS_ANCHOR,    /* a thread goes on from a point or a wait: a union gs_anchor; the thread's id */
    GS_ACCESS_LOCK,      /* the lock, which may be GS_THE_GIL */
    GS_ACCESS_UNLOCK,    /* the same */
    GS_ACCESS_WAKE,      /* nothing; the id of the thread that is started or woken */
    GS_ACCESS_CALLER,    /* comes just before an allocation or a free: the return address of that call */
    GS_ACCESS_ALLOCATE,  /* the block; its size */
    GS_ACCESS_FREE,      /* the same */
    GS_ACCESS_STOP,      /* the instruction; enum gs_stop_moment */
    GS_ACCESS_OUR_CALL,  /* what libc does next, it does for the runtime */
    GS_ACCESS_EXCLUSIVE, /* nothing; 1 where a stretch begins that other threads are kept out of, 0 at its end
                          */
    GS_ACCESS_ALONE,     /* one thread is left, and only its joins are logged until there are more */
    GS_FIRST_ACCESSOR = 16
};

/* A new thread logs this much of its stack as allocated. Most threads stay within it. */
#define GS_NEW_STACK_SIZE (128 << 10)
#define GS_THE_GIL ((const void *)1)

union gs_anchor {
    struct {
        uint64_t count : 48;
        uint64_t event : 8;       /* enum gs_event */
        uint64_t place_class : 8; /* enum gs_place_class, of the thread's Python code */
    };
    uint64_t word;
};

struct gs_access_record {
    uint64_t address;
    uint32_t accessor; /* an index into the accessors, or an enum gs_access_mark */
    union {
        uint32_t detail;
        uint32_t repeats; /* under GS_REPEATS */
        struct {          /* under GS_ATOMIC: the lowest byte of the memory */
            uint8_t before, after;
        };
    };
};

enum gs_accessor_flag {
    GS_READS = 1,
    GS_WRITES = 2,
    GS_ATOMIC = 4,
    GS_EXCHANGES = 8, /* it is of a kind that takes a lock */
    GS_REPEATS = 16,  /* it covers `size` bytes for each repeat */
    GS_BRANCHES = 32, /* it jumps through memory, as a call into another library does */
    GS_SPLITS = 64,   /* GS_STOP_SPLIT can be used on it */
    GS_IN_LIBC = 128, /* no thread is stopped there, since libc has locks that we cannot see */
};

/* One memory operand of one instruction. Its index depends on what earlier runs of the same worker executed,
 * so no decision may depend on that. */
struct gs_accessor {
    uint64_t instruction; /* its address */
    int16_t displacement; /* from the base register; 0 if it is too large for this field */
    uint16_t size;
    uint16_t library;
    uint8_t flags;
    uint8_t operand;
};

/* Whether the file is a module of Python's standard library, or the OpenSSL behind its hashlib and ssl. A
 * wheel that brings its own OpenSSL gives that another name. */
static inline bool gs_is_standard_library(const char *path) {
    return strstr(path, "/lib-dynload/") || strstr(path, "/libcrypto.so") || strstr(path, "/libssl.so");
}

struct gs_library {
    struct gs_library_name name;
    uint64_t bias; /* an address less this is an offset */
    uint64_t code_start, code_end;
    uint64_t variables_start;    /* Nothing of the library below this changes once it is loaded. */
    uint64_t is_standard_module; /* see gs_is_standard_library() */
};

/* The accessors and libraries last from run to run, as the translated code does. */
struct gs_access_log {
    uint32_t accessor_count, library_count;
    struct gs_library libraries[GS_MAX_LIBRARIES];
    struct gs_accessor accessors[GS_MAX_ACCESSORS];
    struct gs_access_record records[GS_MAX_ACCESS_RECORDS];
    /* In bytes from this field, so never positive: where the next record goes. At 0 the log is full.
     * Translated code counts on its coming straight after the records. */
    int64_t next;
};

#endif

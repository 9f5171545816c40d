/* Reads the accesses to native memory that a run has logged, in the order in which they were made.
 *
 * A run logs them if its plan has `observe` set. That works with any schedule, stops included, and changes no
 * step of it. But such a run is slow, and crashes at addresses in translated code, so take nothing from it
 * but its log. protocol/accesses.h says what the log leaves out. Addresses are those of that run's process.
 */
#ifndef GS_ANALYSIS_ACCESS_LOG_H
#define GS_ANALYSIS_ACCESS_LOG_H

#include "protocol/channel.h"

enum access_kind {
    ACCESS_READ,
    ACCESS_WRITE, /* It may read too. */
    ACCESS_FREE,
    /* The rest touch no memory. */
    ACCESS_ALLOCATE,
    ACCESS_LOCK,      /* `address` is the lock, or GS_THE_GIL */
    ACCESS_UNLOCK,    /* Any thread may release a Python lock. */
    ACCESS_WAKE,      /* `detail` is the id of the thread that this one starts or wakes */
    ACCESS_STOP,      /* The thread is stopped at `instruction`; `detail` is an enum gs_stop_moment. */
    ACCESS_RESUME,    /* The thread goes on from a point, a wait or a stop. */
    ACCESS_OUR_CALL,  /* The accesses in libc that come next are the runtime's. */
    ACCESS_EXCLUSIVE, /* `detail` is 1 where the GIL's own code or a collection of the whole world begins,
                         else 0 */
    ACCESS_ALONE,     /* All other threads have ended. */
};

/* The point that a thread passed last. */
struct anchor {
    uint64_t count;
    uint32_t site;
    uint32_t overrides_made; /* by the run, when the thread last went on */
    enum gs_event event;
    enum gs_place_class place_class;
};

struct access {
    enum access_kind kind;
    uint32_t thread;
    uint64_t address, size;
    uint64_t instruction; /* For an allocation or a free it is the call's return address, or 0. */
    uint32_t detail;
    /* The rest is for reads and writes. */
    const struct gs_accessor *accessor;
    uint8_t before, after; /* the lowest byte of the memory, under GS_ATOMIC */
};

struct access_reader {
    const struct gs_access_log *log;
    size_t position, count; /* of records; an access takes one or two */
    uint32_t accessor_count;
    uint32_t thread;
    struct anchor anchor; /* of the access that was read last */
};

/* A run that logged nothing gives a reader with nothing to read. A copy of a reader goes on from the same
 * place. */
struct access_reader read_accesses(const struct gs_channel *channel);
bool next_access(struct access_reader *reader, struct access *access);
/* Names the accessor's instruction as a stop does. Returns false if the program has spoilt the tables. */
bool name_instruction(const struct gs_access_log *log, const struct gs_accessor *accessor,
                      struct gs_instruction *instruction);

#endif

/* What the controlled processes of one run share in order to take turns. The supervisor only clears it before
 * each run. runtime/sched/family.h describes the protocol. */
#ifndef GS_PROTOCOL_FAMILY_H
#define GS_PROTOCOL_FAMILY_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define GS_FIRST_FAMILY_REVISION 3 /* Before it, the processes of a run went on side by side. */
#define GS_MAX_SEATS 256           /* A seat is used again once its process has ended. */
#define GS_MAX_FILE_LOCKS 64       /* The wait for a lock that is not listed takes real time. */

enum gs_seat_state {
    GS_SEAT_FREE,
    GS_SEAT_RESERVED, /* for a child that its parent is about to start */
    GS_SEAT_RUNS,     /* with the turn, or loose without it */
    GS_SEAT_READY,    /* It has a thread that could run. */
    GS_SEAT_IDLE,     /* All its threads wait. */
};

/* One process. It writes the fields that are not atomic itself, before it gives the turn away. */
struct gs_seat {
    _Atomic uint32_t state; /* enum gs_seat_state */
    _Atomic uint32_t bell;  /* the futex on which it waits for the turn */
    _Atomic int32_t pid;
    _Atomic int32_t awaited_pid; /* of the process that has the record lock for which it waits */
    _Atomic bool is_loading;     /* It has called exec, and the new program has yet to load the runtime. */
    _Atomic bool is_outsider;    /* That program has turned out not to be Python. */
    _Atomic bool is_leaving;     /* It is about to end. */
    _Atomic bool is_stopped;     /* by a signal */
    _Atomic bool must_end_stall;
    bool is_open; /* Something outside the run could wake one of its threads. */
    bool has_stall;
    uint8_t first_wait; /* the enum gs_wait_kind that `deadline` belongs to */
    int32_t parent;
    uint32_t process;  /* its index among the channel's processes */
    uint32_t thread;   /* the id of its first thread */
    uint64_t deadline; /* its earliest, in virtual time */
    uint64_t seen;     /* gs_family.changes when it last looked at its waits */
    uint64_t ticket;   /* The lowest has been without the turn for longest. */
};

struct gs_file_lock {
    uint64_t device, inode;
    uint32_t thread; /* 0: a free entry */
    int32_t pid, fd;
};

struct gs_family {
    /* The low 16 bits are one more than the index of the seat that has the turn, or 0 if none has. The others
     * count how often the turn has passed, so that no value comes twice. */
    _Atomic uint64_t turn;
    _Atomic uint32_t members;   /* seats that are not free */
    _Atomic uint32_t used;      /* All seats from this index on are free. */
    _Atomic bool has_outsiders; /* The run may have a process that is not under control. */
    int32_t root;               /* the process of ours that all others descend from */

    /* Only the process that has the turn writes the rest. */
    uint64_t changes; /* grows whenever a wait in some process may have ended */
    uint64_t tickets;
    uint64_t stalled, stalled_until; /* as in struct gs_sched */
    uint64_t nap;                    /* real time of the last sleep since a thread ran, or 0 */
    bool is_stuck;                   /* Since a thread last ran, all have found that none can ever wake. */
    struct gs_file_lock file_locks[GS_MAX_FILE_LOCKS];
    struct gs_seat seats[GS_MAX_SEATS];
};

#endif

/* The contract between the supervisor and the runtime: one piece of shared memory for each worker.
 *
 * The supervisor fills `settings` and starts the program with the runtime preloaded. The program sets
 * itself up, and at its snapshot point sets GS_READY. The supervisor fills `plan` and sets GS_START. Then
 *   - a template forks a run, waits for its end, stores its status and sets GS_READY again; or
 *   - a program that cannot be forked, or is not to be, makes the one run itself ("cold").
 * A run whose plan has a checkpoint is not forked either. It becomes the template once it gets there.
 * In a series, the supervisor may instead set GS_SETTING_UP, and the program goes on to another snapshot.
 * When the process that the supervisor started has ended, its reaper sets GS_GONE.
 * Whoever changes `state` wakes the futex on it. The program under test can scribble on all of this,
 * so the supervisor checks each size and offset that it reads. */
#ifndef GS_PROTOCOL_CHANNEL_H
#define GS_PROTOCOL_CHANNEL_H

#include "protocol/accesses.h"
#include "protocol/family.h"
#include "protocol/records.h"
#include "protocol/sockets.h"

#include <signal.h>
#include <stdatomic.h>

#define GS_PROTOCOL_VERSION 1
#define GS_CHANNEL_VARIABLE "GILSTRESS_CHANNEL"

/* The nudge. It is sent to the running thread when that makes no progress, and to any thread whose stack is
 * wanted. If the supervisor saw the thread asleep, the signal's value says at which step and in which system
 * call. */
#define GS_NUDGE_SIGNAL (__SIGRTMAX - 1)
#define GS_NUDGE_VALUE(step, system_call) ((step) << 16 | ((system_call) + 1))

#define GS_MAX_PROCESSES 256
#define GS_MAX_STDLIBS 4
#define GS_MAX_WIDENED_LIMITS 16
#define GS_MAX_OVERRIDES (1 << 18)
#define GS_LOG_SIZE (128u << 20)
#define GS_DETAIL_SIZE (12u << 20) /* past this size of the log, a trace leaves out routine events */
#define GS_TRACE_SIZE (64u << 20)  /* past this it leaves out all, to keep room for a failure */

enum gs_state { GS_SETTING_UP, GS_READY, GS_START, GS_GONE };

enum gs_snapshot_rule {
    GS_SNAPSHOT_WHEN_ASKED, /* the program calls gilstress_snapshot() */
    GS_SNAPSHOT_AUTOMATIC,  /* when Python is ready, or before the first thread or child process */
};

/* A replay records the revision of the rules under which it was made, and is followed under those.
 *   1  The `random` module keeps the state that set-up gave it.
 *   2  Each run seeds it anew. A long switch interval is respected, and the program's own collections are
 *      not withheld where it can know that they are due.
 *   3  Sockets with both ends inside the run wait in virtual time.
 *      Freed objects are held back on a free-threaded build too, and freeing a string is no point there.
 *      A spin yields at its loop's backward branch. The variables that we add to the environment have one
 *      length. The processes of a run take turns. */
#define GS_REVISION 3

struct gs_settings {
    uint64_t entropy;      /* seeds the random bytes of set-up, and so Python's hash seed */
    uint64_t epoch;        /* seconds since 1970 at which the virtual clock starts */
    uint64_t max_stall;    /* nanoseconds that all stalls of a run may add up to */
    uint64_t step_cost;    /* nanoseconds, of a step while another thread waits; 0 for the usual */
    uint64_t reading_cost; /* nanoseconds, of reading the clock; 0 for the usual */
    uint32_t revision;
    uint32_t cpus;    /* the count that the program sees */
    uint8_t snapshot; /* enum gs_snapshot_rule */
    uint8_t late;     /* where the program allows it, put the snapshot off until the first Python thread */
    uint8_t cold, chaos, real_time, no_follow, trace, debugger;
    uint8_t real_entropy; /* getrandom() is the kernel's, except for Python's hash seed */
    uint8_t patient;      /* before a deadlock is declared, wait for wake-ups that pass no wrapper */
    char preload[1024];   /* modules to import before an automatic snapshot, with commas between */
};

enum gs_request { GS_REQUEST_PROGRESS, GS_REQUEST_SAMPLE, GS_REQUEST_CAPTURE };

/* The system call in which the supervisor saw a thread asleep, just before it nudged it. */
struct gs_sleep {
    uint64_t first_argument, stack_pointer;
};

/* A controlled process. The first is the run itself. */
struct gs_process {
    _Atomic int32_t pid;
    _Atomic int32_t running; /* kernel id of the thread whose turn it is; 0 while all wait */
    _Atomic uint64_t steps;
    _Atomic uint64_t nudge_at; /* not 0: from this real time on, its running thread wants another nudge */
    struct gs_sleep sleep;
    _Atomic uint32_t idle_polls;
    _Atomic uint8_t contended; /* a thread other than the running one could go on, now or later */
    _Atomic uint8_t has_threads;
    _Atomic uint8_t stuck; /* only another process of this run can wake a thread here */
    _Atomic uint8_t captured;
};

struct gs_tally {
    uint64_t choices;  /* points at which more than one thread could run */
    uint64_t schedule; /* hash of the switches and forced collections */
    uint64_t skipped;  /* nanoseconds of virtual time that the first process jumped over */
    _Atomic uint32_t threads, execs, hidden_waits, spins;
    _Atomic uint32_t matched; /* given overrides that fitted */
    uint8_t finalized;
    uint8_t has_loop;     /* A thread has waited as an event loop does. */
    uint8_t held_sides;   /* under GS_STRATEGY_MEET, a bit for each side that was made to come second */
    uint8_t observed;     /* the access log is this run's */
    uint8_t other_builds; /* a bit for each of the plan's instructions whose library is another build */
    /* The run waited for something that is not under control, so it may not repeat exactly. */
    uint8_t outside;
    uint8_t borrowed; /* The run used the lender's memory. */
};

struct gs_channel {
    uint32_t version, size;
    _Atomic uint32_t state;
    _Atomic int32_t run_status;     /* wait status of the last forked run */
    _Atomic int32_t program_status; /* wait status of the process that the reaper started */
    _Atomic uint32_t request;
    _Atomic uint8_t loaded;         /* the runtime is inside the program */
    _Atomic uint8_t started;        /* the run has begun */
    _Atomic uint8_t failed;         /* a failure is in the log, whole */
    _Atomic uint8_t unwinding;      /* that failure is an exception, and the program may still clean up */
    _Atomic uint8_t released;       /* the supervisor wants all threads to run freely from now on */
    _Atomic uint8_t drew_entropy;   /* the program has asked for random bytes */
    _Atomic uint8_t wrote_cache;    /* a file was renamed into place, as .pyc files and kernel caches are */
    _Atomic uint8_t refusal_status; /* not 0: the program cannot be tested, and this is our exit status */
    /* The next run may use the lender's memory. The other two are explained in snapshot/lender.c. */
    uint8_t may_borrow;
    _Atomic int32_t lender; /* its process id, or 0 */
    _Atomic uint32_t loans;
    uint8_t free_threaded;
    uint8_t takes_data; /* The program is a fuzz harness. */
    char python_version[16];
    char refusal[1024];
    char why_cold[384];
    bool
        is_spent; /* A run has changed a file that the template holds, so there may be no more forks of it. */
    char packages[1024]; /* the folder that holds our Python package */
    char decoder[1024];  /* the path of the Zydis library */
    /* The standard library's folder for each interpreter, with its slash. */
    char stdlibs[GS_MAX_STDLIBS][512];
    uint64_t began;        /* nanoseconds since 1970 at which the supervisor started, by the real clock */
    uint64_t stderr_inode; /* of the first process, as it began */
    _Atomic uint64_t latest_time; /* keeps the clocks of related processes in causal order */
    _Atomic uint64_t widened_limits[GS_MAX_WIDENED_LIMITS]; /* see intercept/address_limit.c */
    _Atomic uint32_t widened_count;
    struct gs_sockets sockets;

    struct gs_settings settings;
    struct gs_plan plan;
    struct gs_tally tally;

    uint32_t given_count;
    _Atomic uint32_t made_count, process_count, log_size;
    struct gs_process processes[GS_MAX_PROCESSES];
    struct gs_family family;
    struct gs_profile profile;
    struct gs_override given[GS_MAX_OVERRIDES]; /* sorted by gs_override_compare() */
    struct gs_override made[GS_MAX_OVERRIDES];  /* every override that took effect, in order */
    _Alignas(8) unsigned char log[GS_LOG_SIZE];
    struct gs_data data;             /* touched only if the plan has `data` */
    struct gs_watched_spots watched; /* This and the next are touched only if the plan says `feeds_back`. */
    struct gs_feedback feedback;
    struct gs_access_log accesses; /* touched only if the plan says `observe` */
};

/* Whether a Python file is the program's own code, which includes the packages that it has installed. The
 * standard library, pytest and our own package are not. */
static inline bool gs_is_own_python_file(const struct gs_channel *channel, const char *file) {
    static const char *const test_runners[] = {"/_pytest/", "/pytest/", "/pluggy/", "/xdist/", "/execnet/"};
    const char *installed = strstr(file, "-packages/");
    if (gs_is_our_python_file(file) || strncmp(file, "<frozen", 7) == 0)
        return false;
    for (size_t i = 0; installed && i < sizeof test_runners / sizeof *test_runners; i++)
        if (strstr(installed, test_runners[i]) == strchr(installed, '/'))
            return false;
    for (size_t i = 0; i < GS_MAX_STDLIBS; i++) {
        size_t length = strnlen(channel->stdlibs[i], sizeof channel->stdlibs[i]);
        if (length && strncmp(file, channel->stdlibs[i], length) == 0)
            return strstr(file + length, "-packages/") != NULL;
    }
    return true;
}

#define GS_LOG_START 8 /* so that no record has the offset 0 */

#endif

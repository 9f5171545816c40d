/* The table of threads, and how one of them sleeps until its turn. */
#ifndef GS_SCHED_THREAD_H
#define GS_SCHED_THREAD_H

#include "runtime/base/runtime.h"

#include <pthread.h>
#include <sys/queue.h>

#define GS_MAX_THREADS 4096
#define GS_SIGNAL_STACK_SIZE (128 << 10) /* room for capturing a failure inside a signal handler */

enum gs_thread_state {
    GS_UNUSED,
    GS_RUNNING,  /* it has the turn */
    GS_PARALLEL, /* it runs beside all others, as every thread does in chaos mode */
    GS_RUNNABLE,
    GS_BLOCKED,
    GS_LOOSE, /* it lost its turn where we could not stop it, and runs beside the others */
};

/* Who could end a polled wait: only this process, also its parent and children, or anything outside. */
enum gs_reach { GS_REACH_PROCESS, GS_REACH_FAMILY, GS_REACH_WORLD };

struct gs_wait {
    enum gs_wait_kind kind;
    const void *object; /* gs_wake() on it ends the wait */
    const void *lock;   /* for reports: what it really waits for, if that is not `object` */
    uint64_t deadline;  /* virtual time; 0 or GS_FOREVER for none */
    bool interruptible; /* a signal handler ends it */
    bool restartable;   /* but not a handler that was installed with SA_RESTART */
    /* A wait whose end only the kernel knows of is polled through these two. Any thread may call them while
     * the waiter is blocked. */
    bool (*is_over)(const struct gs_wait *wait);
    enum gs_reach (*reach)(const struct gs_wait *wait);
    uint32_t (*owner)(const struct gs_wait *wait); /* of what processes share: a thread's id, or 0 */
    long detail[2];
    const void *data;
};

enum gs_woke { GS_WOKEN, GS_TIMED_OUT, GS_INTERRUPTED };
enum gs_signalled { GS_NOT_SIGNALLED, GS_SIGNALLED_RESTART, GS_SIGNALLED };

/* Only the thread that has the turn reads or writes a field that is not atomic. */
struct gs_thread {
    _Atomic uint32_t turn; /* the futex on which it parks */
    enum gs_thread_state state;
    volatile bool busy; /* it is inside the runtime, or parked; written by itself alone */
    bool gated;         /* it cannot go on while another thread holds the gate */
    bool dormant;       /* the snapshot's fork left it without a kernel thread */
    _Atomic bool parked, wants_turn_back, dumped;
    _Atomic bool woken_by_kernel; /* a wake-up that passed no wrapper has reached its futex */
    volatile bool reentered;      /* a signal handler has passed points since the thread's own last one */
    bool computing;               /* it is loose because it computes, and not because it sleeps */
    _Atomic uint8_t signalled;    /* enum gs_signalled */
    uint32_t id;
    uint32_t retries;            /* times that it has blocked since its last point */
    uint32_t priority;           /* only strategies use it */
    uint32_t site;               /* its last known position in interpreted code */
    uint32_t context_site;       /* the caller's site, if `site` is the entry of a function; else 0 */
    uint32_t place, spot;        /* of its last point */
    uint32_t spot_left;          /* only for a fuzzer's feedback: the spot of its point before that */
    const void *next_object;     /* what its last point was about */
    uint64_t since;              /* when it became runnable or blocked */
    uint64_t used;               /* virtual processor time of its earlier turns */
    uint64_t random;             /* the state of its getrandom() stream */
    uint64_t spun_in_vain_until; /* the step that ended its last turn in which a spin got nowhere */
    uint64_t counts[GS_EV_COUNT];
    uint32_t cursors[GS_EV_COUNT]; /* the next given override of each kind */

    /* For the log of accesses to files: its last point, a record's field that is waiting for the next, and
     * the size of the log when its last stall began. */
    struct gs_override last_point, *next_point;
    uint32_t stalled_at;

    /* Only with an observer: its last point, and as the argument the stop that it has in view, or 0. */
    struct gs_override stop;
    bool is_at_stop;

    const struct gs_wait *wait;
    enum gs_woke woke;
    TAILQ_ENTRY(gs_thread) in_all, in_queue, in_timers, in_polled;
    LIST_HEAD(, gs_hold) holds;

    const void *lock_wanted;      /* what a report should name instead of the semaphore waited on */
    const char *child_name;       /* of the thread that it is about to start */
    uint64_t interpreter_data[2]; /* starts as zero, and means nothing to the scheduler */

    struct {
        uint64_t draws, slept, lonely;
    } chaos;

    /* In a patient run, the program's futex on which the thread sleeps instead of on `turn`; or NULL. */
    const volatile uint32_t *volatile listens_on;
    /* The frame of the outermost signal handler that runs on top of the runtime's own code, or 0. */
    uintptr_t handler_frame;
    const ucontext_t
        *nudged; /* where the program was, while the thread is in the nudge's handler or at a stop */
    uint32_t readings_in_a_row; /* of the clock, since it last blocked */

    bool cancels_at_once; /* its cancellation type is asynchronous */
    /* Called once, when the thread next comes out of a point or a wait. */
    void (*deferred)(struct gs_thread *self);
    int awaited_fd;        /* one more than the descriptor of the call in which it has blocked; or 0 */
    cpu_set_t barred_cpus; /* the virtual processors that its affinity leaves out */

    int *error; /* its errno */
    pthread_t handle;
    void *thread_pointer; /* by which it finds its thread-local variables */
    void *(*start)(void *);
    void *argument;
    uint32_t children, forks, exit_rounds, clock_readings;
    char path[GS_PATH_MAX];
    struct gs_context context; /* as of its last parking */
    uint64_t signal_mask;      /* this and robust_list are saved at the snapshot */
    void *robust_list;
};

TAILQ_HEAD(gs_thread_list, gs_thread);
extern struct gs_thread_list gs_threads;
extern unsigned gs_thread_count;
extern GS_THREAD_LOCAL struct gs_thread *gs_self;

#define FOR_EACH_THREAD(thread) \
    for (struct gs_thread *thread = TAILQ_FIRST(&gs_threads); (thread); (thread) = TAILQ_NEXT(thread, in_all))

void gs_threads_init(void);
/* A new record, whose path is `parent_path` followed by `step`; NULL past GS_MAX_THREADS. */
struct gs_thread *gs_thread_new(const char *parent_path, const char *step);
void gs_thread_set_path(struct gs_thread *thread, const char *parent_path, const char *step);
void gs_thread_free(struct gs_thread *thread);
/* Makes the calling thread the one that `thread` describes. */
void gs_thread_adopt(struct gs_thread *thread);
char *gs_thread_signal_stack(const struct gs_thread *thread);
void gs_thread_install_signal_stack(const struct gs_thread *thread);
struct gs_thread *gs_thread_by_handle(pthread_t handle);
struct gs_thread *gs_thread_by_id(uint32_t id);
struct gs_thread *gs_thread_by_tid(pid_t tid);
/* Where glibc keeps the thread's kernel id, which the kernel clears at its end. */
int *gs_thread_tid(const struct gs_thread *thread);
/* One of the signal sets in its /proc status file, such as "SigBlk:". */
uint64_t gs_thread_signal_set(const struct gs_thread *thread, const char *field);

/* Gives the turn to `next`, if any, and sleeps until it comes back. */
void gs_thread_park(struct gs_thread *self, struct gs_thread *next);
void gs_thread_unpark(struct gs_thread *thread);
/* The next thread to run will first wait until the kernel has ended the calling one. */
void gs_thread_announce_end(struct gs_thread *self);
/* Waits until the kernel no longer lists those threads, which on a busy machine is some time later. */
void gs_await_removal_of_ended_threads(void);

static inline bool gs_set_busy(struct gs_thread *self, bool busy) {
    bool was_busy = self->busy;
    atomic_signal_fence(memory_order_seq_cst);
    self->busy = busy;
    atomic_signal_fence(memory_order_seq_cst);
    return was_busy;
}

#endif

/* The scheduler. One thread has the turn, and it passes only at points.
 *
 * The thread that has the turn owns all state here, so there is no lock. Others touch only atomics:
 * a loose thread asks for the turn back, and a signal handler marks its thread; both then set `has_news`.
 *
 * The default policy: a thread runs until it blocks, yields or spins, or until another has been runnable
 * for a quantum. Then the thread that has been runnable longest goes on. A thread that loses a lock to others
 * several times in a row gets it next.
 *
 * The gate is one lock that the scheduler knows about, so that it never wakes a thread only to find it
 * taken. An interpreter uses it for its global lock. */
#ifndef GS_SCHED_H
#define GS_SCHED_H

#include "runtime/sched/clock.h"
#include "runtime/sched/family.h"
#include "runtime/sched/observer.h"
#include "runtime/sched/thread.h"

#define GS_QUANTUM (5 * GS_MILLISECOND) /* CPython's own switch interval */

enum gs_hint {
    GS_NO_HINT,
    GS_HINT_DYING,      /* a tracked object has reference count 0 */
    GS_HINT_COLLECTING, /* the thread is in a finalizer, in the middle of whatever set off the collection */
    GS_HINT_SHARED,     /* the point is about a semaphore or memory that processes share */
};
struct gs_moment;

/* Whose code a thread is in. The project's is the user's own, without the packages that it has installed. */
enum gs_origin { GS_FROM_ELSEWHERE, GS_FROM_PROJECT, GS_FROM_IMPORTER };

/* Whether a collection could start at an allocation. */
enum gs_chance {
    GS_NO_CHANCE,
    GS_SLIGHT_CHANCE, /* A collection could start, but the allocation does not look like a container. */
    GS_GOOD_CHANCE,
};

struct gs_sched {
    uint64_t steps;
    struct gs_thread *gate_holder;
    /* A thread that was woken for a lock which others keep taking first. It runs at the next point. */
    struct gs_thread *owed;
    struct gs_thread_list runnable; /* oldest first; without the running thread */
    unsigned runnable_ungated;
    unsigned loose;
    unsigned computing; /* those of the loose threads that compute */
    struct gs_thread_list timers, polled;
    uint64_t next_deadline; /* the earliest of all timed waits and gs_clock.alarm */
    uint64_t turn_began;    /* the virtual processor time of the process when this turn began */
    uint64_t stalled;       /* virtual time that stalls have added */
    uint64_t stalled_until; /* the latest end of a stall */
    uint64_t epoch;         /* changes whenever the set of threads that could run does */
    unsigned repeats;       /* points in a row that look like a spin */
    enum gs_hint hint;      /* about the next point */
    int dying_generation;   /* of the object, with GS_HINT_DYING */
    bool io_happened;       /* polled waits may be over */
    bool is_ending;         /* the program's main code has ended */
    bool sampling;          /* the run is about to be stopped as hung, and each point is logged */
    _Atomic bool has_news;
    struct gs_thread
        *at_checkpoint; /* It has the turn, and waits while the first thread takes the snapshot. */
    const void *loader_lock;
    const int *loader_owner; /* kernel id of the thread inside the dynamic loader */

    /* An interpreter sets these once it is up. */
    void (*locate)(struct gs_thread *self); /* brings self->site up to date */
    uint32_t (*hash_callers)(const struct gs_thread *self);
    enum gs_place_class (*classify)(const struct gs_moment *moment);
    enum gs_origin (*origin_of)(const struct gs_thread *self);
    void (*gate_contended)(void); /* the gate's holder should pass points from now on */
    bool (*gate_stuck)(void);     /* the holder passes no points; returns true if it has now been told to */
};
extern struct gs_sched gs_sched;

/* What the scheduler needs from the parts above it. Unless a line says otherwise, the caller has the turn. */
struct gs_sched_hooks {
    void (*after_fork)(void);                 /* The process may have just been forked. */
    void (*revive)(struct gs_thread *thread); /* gives a dormant thread a kernel thread again */
    void (*blocks)(struct gs_thread *self);   /* The thread has just begun to wait. */
    void (*idles)(struct gs_thread *self); /* It yields or is about to sleep, perhaps to wait for another. */
    void (*polls)(void);                   /* called at least once in every POLL_INTERVAL steps */
    void (*time_jumps)(void); /* All threads wait, and time is about to jump to the first deadline. */
    void (*checkpoint)(struct gs_thread *self);       /* On the first thread. It returns once in each run. */
    void (*all_blocked)(void);                        /* No thread can ever wake. */
    void (*sample)(const struct gs_thread *self);     /* at each point while gs_sched.sampling is set */
    void (*keeps_running)(const ucontext_t *context); /* A nudge has found it in the program's own code. */
    /* Ends the run at a stop, before an instruction that touches `memory`. */
    void (*inspect)(const ucontext_t *context, const void *memory);
    /* Any thread may call the next two. answer_request() is called for a nudge, and returns whether it has
     * dealt with the nudge. */
    bool (*answer_request)(struct gs_thread *self, const ucontext_t *context);
    void (*write_frames)(const struct gs_thread *thread, char *text, size_t size); /* of interpreted code */
};
extern const struct gs_sched_hooks gs_sched_hooks;

/* How the threads of a run go: one at a time, or all in parallel. */
struct gs_mode {
    enum gs_thread_state running; /* the state of a thread that is executing the program */
    /* A new thread calls it before anything else. */
    void (*start)(struct gs_thread *self);
    /* A thread without the turn has come to a wrapper. Returns the thread if it has the turn now, else NULL.
     */
    struct gs_thread *(*arrive)(struct gs_thread *self, const void *caller);
    /* The two steps of deciding on a collection; see gs_count_allocation() and gs_decide_collection(). */
    bool (*count_allocation)(struct gs_thread *self, enum gs_chance chance);
    int (*decide_collection)(struct gs_thread *self, size_t size, int young, int dying_generation);
    /* The switch interval in microseconds, after which the interpreter itself should take the gate from its
     * holder; or 0 to leave the interval alone. */
    long (*gate_interval)(void);
};
extern const struct gs_mode gs_controlled_mode, gs_chaos_mode, *gs_mode;

/* sched.c */
void gs_sched_init(const char *path);
void gs_sched_begin_run(void);
/* Fills in what the watchdog reads, which the supervisor clears before each run. */
void gs_sched_show_state(void);
void gs_sched_after_fork(void);
void gs_point(struct gs_thread *self, enum gs_event event, const void *object, const void *caller);
/* Stalls the thread between two points, as self->stop says. */
void gs_stop_here(struct gs_thread *self);
/* Gives the turn away, after the caller has changed self->state. With `park`, waits to have it again. */
void gs_pass_turn(struct gs_thread *self, bool park);
void gs_make_runnable(struct gs_thread *thread);
/* Call this when another thread or a timer will want the turn, at once or later. */
void gs_flag_contention(void);
void gs_sched_end_thread(struct gs_thread *self);
/* Gives the turn to `next`, which must be able to run. With `park`, waits until the caller has the turn
 * again. */
void gs_switch_to(struct gs_thread *self, struct gs_thread *next, bool park);
/* Gives the turn to `next`, if any, and sleeps until the caller is the running thread again. */
void gs_await_turn(struct gs_thread *self, struct gs_thread *next);
struct gs_thread *gs_oldest_that_can_run(void);
/* Lets the other threads run until each is blocked, within a bound. */
void gs_sched_settle(struct gs_thread *self);

/* loose.c */
/* Lets the other threads go on beside this one. Returns false if there is none that could. */
bool gs_let_loose(struct gs_thread *self, bool computing);
void gs_rejoin(struct gs_thread *self);
/* Call this when a signal handler will never return to the wait or the point that it interrupted. It returns
 * once the thread has the turn. */
void gs_abandon_wait(struct gs_thread *self);
/* Call it while gs.channel->released is set. It ends all stalls, and keeps time up with the real clock. */
void gs_run_freely(void);

/* wait.c */
enum gs_woke gs_block(struct gs_thread *self, const struct gs_wait *wait);
void gs_enter_wait(struct gs_thread *self, const struct gs_wait *wait);
/* Wakes up to `count` waiters on `object`, oldest first, and returns how many there were. */
int gs_wake(const void *object, int count);
void gs_end_wait(struct gs_thread *thread, enum gs_woke reason);
/* Ends the waits that time, the kernel or a signal has ended. */
void gs_check_waits(bool poll);
/* Ends up to `most` stalls, those that would end soonest first, and returns whether there was one. */
bool gs_end_stalls(unsigned most);
void gs_wake_all_spuriously(void);
void gs_waits_reset(void);
void gs_update_next_deadline(void);

/* idle.c: returns when some thread can run, or does not return. */
void gs_idle(void);
bool gs_has_relatives(void);
bool gs_has_foreign_threads(bool patient);

/* time_costs.c */
/* Called at each step while another thread waits, if settings.step_cost is still to be found. */
void gs_measure_step(void);
/* The virtual time to charge for work that took `real_time`. */
uint64_t gs_charge_for(uint64_t real_time);
/* The virtual time that the calling thread's reading of the clock takes. */
uint64_t gs_cost_of_reading(void);

/* nudge.c: the handler of GS_NUDGE_SIGNAL. */
void gs_on_nudge(int signal, siginfo_t *info, void *context);
/* The running thread has been proved to spin. Call it in a signal handler, with self->nudged set.
 * `in_vain` says that it has done nothing since it last yielded. Returns false if it must go on for now. */
bool gs_yield_in_spin(struct gs_thread *self, bool in_vain);

/* mode.c */
void gs_choose_mode(void);

/* trace.c */
/* The interpreted and native stack of the calling thread. */
gs_ref gs_log_stack(struct gs_thread *self);
void gs_log_thread(const struct gs_thread *thread, const void *entry, const char *name);
/* Logs an event or a mark of the calling thread. Call it only if gs.settings.trace. */
struct gs_event_record *gs_trace(struct gs_thread *self, uint32_t what, const void *object, uint64_t other);

/* milestones.c */
extern uint64_t gs_allocator_calls;
extern uint64_t gs_spots_seen; /* about how many different ones; only a calibrating run counts them */
/* The work that this run has done so far. Only a calibrating run counts all of it. */
static inline uint64_t gs_work_done(void) {
    return gs_sched.steps + gs_allocator_calls;
}
struct gs_cost gs_cost_so_far(void);
void gs_reach_milestone(enum gs_milestone milestone);
void gs_set_phase(enum gs_phase phase);

static inline void gs_run_deferred(struct gs_thread *self) {
    if (__builtin_expect(self->deferred != NULL, 0))
        self->deferred(self);
}

static inline void gs_show_progress(void) {
    uint64_t shown = atomic_load_explicit(&gs.process->steps, memory_order_relaxed);
    atomic_store_explicit(&gs.process->steps, shown + 1, memory_order_relaxed);
}

/* What the thread's own processor clock reads. */
static inline uint64_t gs_processor_time_of(const struct gs_thread *thread) {
    return thread->used +
           (thread->state == GS_RUNNING ? gs_clock.now - gs_clock.asleep - gs_sched.turn_began : 0);
}

static inline bool gs_is_stopped(const struct gs_thread *thread) {
    return thread->is_at_stop && thread->state == GS_BLOCKED;
}

static inline bool gs_is_stalled(const struct gs_thread *thread) {
    return thread->state == GS_BLOCKED && thread->wait->kind == GS_WAIT_STALL && !thread->wait->interruptible;
}

static inline bool gs_is_in_loader(const struct gs_thread *thread) {
    return gs_sched.loader_owner && *gs_sched.loader_owner == *gs_thread_tid(thread);
}

static inline bool gs_can_run(const struct gs_thread *thread) {
    return !thread->gated || !gs_sched.gate_holder || gs_sched.gate_holder == thread;
}

/* Whether a thread of this process, other than the running one, could go on now or by itself later. */
static inline bool gs_contended_here(void) {
    return !TAILQ_EMPTY(&gs_sched.runnable) || gs_sched.next_deadline != GS_FOREVER ||
           !TAILQ_EMPTY(&gs_sched.polled) || gs_sched.loose || gs_sched.sampling;
}

/* The same for the threads of all processes that take turns. */
static inline bool gs_contended(void) {
    return gs_contended_here() || gs_has_family();
}

/* Whether another thread could see what the running one does between two system calls. */
static inline bool gs_is_watched(void) {
    return gs_contended_here() || (gs_member.shares_memory && gs_has_family());
}

/* Whether the calling thread is one that takes turns, though it may not have the turn just now. */
static inline bool gs_takes_turns(void) {
    return gs_self && gs_self->state != GS_PARALLEL;
}

/* The calling thread, unless it is unknown or inside the runtime. */
static inline struct gs_thread *gs_known(void) {
    if (__builtin_expect(!*gs.not_forked, 0))
        gs_sched_hooks.after_fork();
    struct gs_thread *self = gs_self;
    return self && !self->busy ? self : NULL;
}

/* The calling thread, which now has the turn; or NULL if the wrapper should only call the real function. */
__attribute__((always_inline)) static inline struct gs_thread *gs_controlled(void) {
    struct gs_thread *self = gs_known();
    if (self && __builtin_expect(self->state != GS_RUNNING, 0))
        return gs_mode->arrive(self, GS_CALLER);
    return self;
}

#endif

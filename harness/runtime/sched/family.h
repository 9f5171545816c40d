/* One turn and one clock for all controlled processes of a run, which are its *family*.
 *
 * Each process keeps its own scheduler, and has a *seat* in the channel. One process has the family's turn,
 * and only its running thread runs. It passes the turn on when all its threads wait, when it yields or spins,
 * when another's deadline comes, and after a quantum. The next is the process that has been without the turn
 * for longest. So a stall is the only override that it takes to order processes.
 *
 * Only a process itself can tell whether its waits are over. So whenever one has run, each idle one gets the
 * turn to look. When all have looked in vain, time jumps to the earliest deadline of any.
 *
 * A process can be killed at any moment, so nothing relies on it to give the turn back. Those that wait watch
 * the one that has the turn, and take it away if that one has ended, has been stopped, or has become a
 * program that we do not control. The turn guards no memory that a process needs: one that has lost it is
 * loose, goes on beside the others, and queues again at its next point. */
#ifndef GS_SCHED_FAMILY_H
#define GS_SCHED_FAMILY_H

#include "runtime/sched/thread.h"

/* What this process knows of its own place in the family. */
struct gs_member {
    struct gs_seat *seat; /* NULL until the run starts a process, and where processes go on side by side */
    uint64_t turn;        /* gs_family.turn as it was when this process last got it */
    uint64_t due;         /* the virtual time at which it offers the turn to the others */
    uint64_t steps;       /* gs_sched.steps when it last told the others of a change */
    uint32_t allocations; /* by the interpreter, while it had no ticks */
    bool is_awaited;      /* Another process sleeps, or waits with a timeout. */
    bool calibrates;      /* This is run 1, and the process adds to its profile. */
    bool shares_memory;   /* Other processes may see what it writes, with no system call in between. */
};
extern struct gs_member gs_member;

/* What the other processes are waiting for. */
struct gs_outlook {
    uint64_t deadline;       /* the earliest */
    enum gs_wait_kind first; /* what that deadline belongs to */
    bool is_open;            /* One is loose, or could be woken from outside the run. */
    struct gs_seat *stalled; /* one that has a stalled thread, or NULL */
};

#define FOR_EACH_SEAT(seat)                               \
    for (struct gs_seat *seat = gs.channel->family.seats; \
         (seat) < gs.channel->family.seats + gs.channel->family.used % (GS_MAX_SEATS + 1); (seat)++)

/* family.c: passing the turn. The calling thread is busy. */
/* Call it at the end of a point. `yields` says that the thread has nothing useful to do. */
void gs_family_give_way(bool yields);
/* All threads wait. Returns true once another process has had the turn, and false if none has a use for it.
 */
bool gs_family_rest(bool is_open);
/* The process goes on where we cannot stop it, and the others beside it. */
void gs_family_step_aside(void);
struct gs_outlook gs_family_outlook(void);
/* Sleeps until this process has the turn. */
void gs_family_await_turn(void);
/* Takes over the family's clock. It ends each wait for the turn, once the process has a scheduler. */
void gs_family_begin_turn(void);
/* The process is about to end or to call exec, and leaves its clock to the others. */
void gs_family_hand_in(void);
void gs_ring(struct gs_seat *seat);

/* seats.c: who is in the family. */
/* Returns a seat for the child that is about to be started, or NULL if that one will not take turns. */
struct gs_seat *gs_seat_reserve(bool execs);
/* The parent calls it with the child's id, or with a negative number if there is no child. */
void gs_seat_confirm(struct gs_seat *seat, long pid);
/* A new child takes its seat, or any free one if `seat` is NULL, and waits for its first turn. */
void gs_seat_take(struct gs_seat *seat);
/* The same for a program that has just been loaded. If it is not to be controlled, it gives its seat up. */
void gs_seat_take_after_exec(bool is_controlled);
/* Call it once the new process has its scheduler. */
void gs_seat_settle_in(void);
/* The process has the turn, but is not to be controlled after all. */
void gs_seat_give_up(void);
void gs_seat_announce_end(void);
void gs_seat_free(struct gs_seat *seat);
struct gs_seat *gs_seat_of(pid_t pid);
/* The run has started, or may have started, a process that is not under control. */
void gs_expect_outsiders(void);

/* relatives.c: what the kernel says of other processes. */
enum gs_fate { GS_FATE_RUNS, GS_FATE_SLEEPS, GS_FATE_STOPPED, GS_FATE_ENDED };
enum gs_fate gs_fate_of(pid_t pid);
/* Sleeps until the process has ended, or for a moment. */
void gs_await_end(pid_t pid);
/* Waits until a process without the turn has handled its signals, or has died of them. */
enum gs_fate gs_await_signals(pid_t pid);
/* Call it at the snapshot. Children that the set-up has started and seen end are of no concern to a run. */
void gs_forget_ended_children(void);
/* Whether a live process of the run is not under control. Unless `thorough`, only if one is expected. */
bool gs_has_outsiders(bool thorough);

/* Whether other processes take turns with this one. */
static inline bool gs_has_family(void) {
    return gs_member.seat && atomic_load_explicit(&gs.channel->family.members, memory_order_relaxed) > 1;
}

static inline bool gs_has_family_turn(void) {
    return gs_member.turn == atomic_load_explicit(&gs.channel->family.turn, memory_order_acquire) &&
           atomic_load_explicit(&gs_member.seat->state, memory_order_acquire) == GS_SEAT_RUNS;
}

/* Whether this is a child that goes on beside the run's first process, in an order that is not ours. */
static inline bool gs_runs_apart(void) {
    return gs.is_child && !gs_member.seat;
}

/* Whether what this process does goes into the profile. Only one process at a time may write there. */
static inline bool gs_is_profiled(void) {
    return gs_member.seat ? gs_member.calibrates && gs_has_family_turn() : gs.plan.calibrate;
}

#endif

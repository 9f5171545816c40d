/* How a process joins the family and leaves it.
 *
 * The parent reserves its child's seat while it has the turn, so the child's place in the queue does not
 * depend on how soon the kernel runs it. After an exec, nobody knows at first whether the new program is
 * Python. Its seat says that it is loading, until its runtime answers or the waiting processes give up on it.
 * A Python that has no seat, such as one that a shell has started, takes a free one whenever it comes. */
#include "runtime/sched/sched.h"

/* Real time that a new program gives its parent to return from posix_spawn() and to name it. */
#define NAMING_PATIENCE GS_SECOND

static struct gs_seat *claim_free_seat(void) {
    struct gs_family *family = &gs.channel->family;
    for (uint32_t index = 0; index < GS_MAX_SEATS; index++) {
        struct gs_seat *seat = &family->seats[index];
        if (!atomic_compare_exchange_strong(&seat->state, &(uint32_t){GS_SEAT_FREE}, GS_SEAT_RESERVED))
            continue;
        size_t kept = offsetof(struct gs_seat, pid);
        memset((char *)seat + kept, 0, sizeof *seat - kept);
        seat->deadline = GS_FOREVER;
        seat->ticket = ++family->tickets;
        for (uint32_t used = family->used; used <= index;)
            atomic_compare_exchange_strong(&family->used, &used, index + 1);
        family->members++;
        return seat;
    }
    return NULL;
}

void gs_seat_free(struct gs_seat *seat) {
    seat->pid = 0;
    if (atomic_exchange(&seat->state, GS_SEAT_FREE) != GS_SEAT_FREE)
        gs.channel->family.members--;
}

struct gs_seat *gs_seat_of(pid_t pid) {
    FOR_EACH_SEAT(seat)
    if (pid > 0 && seat->pid == pid && seat->state != GS_SEAT_FREE)
        return seat;
    return NULL;
}

void gs_expect_outsiders(void) {
    gs.channel->family.has_outsiders = true;
    gs.channel->tally.outside = true;
}

void gs_seat_settle_in(void) {
    struct gs_seat *seat = gs_member.seat;
    if (!seat)
        return;
    seat->process = gs.process - gs.channel->processes;
    seat->thread = gs_self->id;
    gs_member.steps = gs_sched.steps - 1; /* To have come this far is a change that others may wait for. */
    gs_member.calibrates = gs.channel->plan.calibrate && !gs.channel->failed;
    gs_family_begin_turn();
    gs_flag_contention();
}

/* The run's first process does this when it starts its first child. */
static void found_family(void) {
    struct gs_family *family = &gs.channel->family;
    if (!gs.running || gs.is_child || gs.settings.revision < GS_FIRST_FAMILY_REVISION ||
        gs.settings.no_follow || gs.channel->released || family->members)
        return;
    family->root = (int32_t)gs_syscall(SYS_getppid);
    family->stalled = gs_sched.stalled;
    family->stalled_until = gs_sched.stalled_until;
    family->turn = 1;
    gs_member.seat = claim_free_seat();
    gs_member.seat->pid = gs.process->pid;
    gs_family_await_turn();
    gs_seat_settle_in();
}

struct gs_seat *gs_seat_reserve(bool execs) {
    if (!gs_member.seat)
        found_family();
    if (!gs_member.seat)
        return NULL;
    gs_family_hand_in();
    struct gs_seat *seat = claim_free_seat();
    if (!seat) {
        gs_expect_outsiders();
        return NULL;
    }
    seat->parent = gs.process->pid;
    seat->is_loading = execs;
    gs_flag_contention();
    return seat;
}

void gs_seat_confirm(struct gs_seat *seat, long pid) {
    if (seat && pid < 0) {
        gs_seat_free(seat);
    } else if (seat) {
        seat->pid = (int32_t)pid;
        atomic_compare_exchange_strong(&seat->state, &(uint32_t){GS_SEAT_RESERVED}, GS_SEAT_READY);
    }
}

static void join_unannounced(pid_t pid) {
    struct gs_seat *seat = gs.channel->family.members && !gs.channel->released ? claim_free_seat() : NULL;
    if (!(gs_member.seat = seat))
        return;
    gs.channel->tally.outside = true;
    seat->parent = (int32_t)gs_syscall(SYS_getppid);
    gs_seat_confirm(seat, pid);
    /* The process that has the turn may be asleep in system(), and then needs another nudge. */
    FOR_EACH_SEAT(other) {
        struct gs_process *process = &gs.channel->processes[other->process % GS_MAX_PROCESSES];
        if (other->state == GS_SEAT_RUNS) {
            process->contended = true;
            process->nudge_at = 1;
        }
    }
}

void gs_seat_take(struct gs_seat *seat) {
    pid_t pid = (pid_t)gs_syscall(SYS_getpid);
    if ((gs_member.seat = seat))
        seat->pid = pid;
    else
        join_unannounced(pid);
    if (gs_member.seat)
        gs_family_await_turn();
}

static bool parent_has_unnamed_child(void) {
    FOR_EACH_SEAT(seat)
    if (seat->state == GS_SEAT_RESERVED && seat->is_loading && !seat->pid &&
        seat->parent == gs_syscall(SYS_getppid))
        return true;
    return false;
}

static void ring_all(void) {
    FOR_EACH_SEAT(seat)
    if (seat->state == GS_SEAT_READY || seat->state == GS_SEAT_IDLE)
        gs_ring(seat);
}

void gs_seat_take_after_exec(bool is_controlled) {
    pid_t pid = (pid_t)gs_syscall(SYS_getpid);
    for (uint64_t end = gs_real_time() + NAMING_PATIENCE;
         !gs_seat_of(pid) && parent_has_unnamed_child() && gs_real_time() < end;)
        gs_syscall(SYS_sched_yield);
    struct gs_seat *seat = gs_seat_of(pid);
    if (seat && !atomic_exchange(&seat->is_loading, false))
        seat = seat->is_outsider ? NULL : seat;
    if (is_controlled) {
        gs_seat_take(seat);
    } else if (seat) {
        seat->is_outsider = true;
        ring_all();
    }
}

void gs_seat_give_up(void) {
    if (!gs_member.seat)
        return;
    gs_member.seat->is_outsider = true;
    gs_member.seat = NULL;
    ring_all();
}

/* The turn may pass only once the kernel has closed the process's files and told its parent. So another
 * process is woken to watch for that. */
void gs_seat_announce_end(void) {
    if (!gs_has_family() || !gs.is_child || !gs_has_family_turn())
        return;
    gs_family_hand_in();
    gs_member.seat->is_leaving = true;
    FOR_EACH_SEAT(seat)
    if ((seat->state == GS_SEAT_READY || seat->state == GS_SEAT_IDLE) && !seat->is_loading) {
        gs_ring(seat);
        return;
    }
}

/* Passing the turn among processes. family.h describes the protocol. */
#include "runtime/sched/decide.h"

#include <errno.h>
#include <linux/futex.h>

/* Real time between two looks at the process that has the turn. It doubles from the first to the last, so
 * that many waiting processes cost little. */
#define FIRST_WATCH (2 * GS_MILLISECOND)
#define LAST_WATCH (128 * GS_MILLISECOND)
/* Real time without a step, after which a process loses the turn. A nudge nearly always makes it step aside
 * sooner, so this is for one that cannot be nudged. */
#define LONGEST_SILENCE (3 * GS_SECOND)
#define LONGEST_LOAD (500 * GS_MILLISECOND) /* the same from an exec until the runtime has been loaded */
#define SEAT_BITS 16                        /* of gs_family.turn */

struct gs_member gs_member;

static struct gs_seat *holder_of(uint64_t turn) {
    uint64_t number = turn % (1 << SEAT_BITS);
    return number && number <= GS_MAX_SEATS ? &gs.channel->family.seats[number - 1] : NULL;
}

void gs_ring(struct gs_seat *seat) {
    seat->bell++;
    gs_syscall(SYS_futex, &seat->bell, FUTEX_WAKE, 1);
}

/* Gives the turn to `next`, which may be NULL. Returns false if it has passed since it was `turn`. */
static bool move_turn(uint64_t turn, struct gs_seat *next) {
    struct gs_family *family = &gs.channel->family;
    uint64_t moved = ((turn >> SEAT_BITS) + 1) << SEAT_BITS | (next ? next - family->seats + 1 : 0);
    if (!atomic_compare_exchange_strong(&family->turn, &turn, moved))
        return false;
    if (next && next != gs_member.seat)
        gs_ring(next);
    return true;
}

/* How much use a process has for the turn. */
enum claim { CLAIM_ANY, CLAIM_HAS_WORK, CLAIM_IS_DUE };

static bool has_claim(const struct gs_seat *seat, enum claim claim) {
    uint32_t state = seat->state;
    if ((state != GS_SEAT_READY && state != GS_SEAT_IDLE) || seat->is_stopped)
        return false;
    if (claim == CLAIM_ANY || seat->deadline <= gs.channel->latest_time)
        return true;
    return claim == CLAIM_HAS_WORK && (state == GS_SEAT_READY || seat->seen != gs.channel->family.changes);
}

static struct gs_seat *first_with(enum claim claim, const struct gs_seat *except) {
    struct gs_seat *first = NULL;
    FOR_EACH_SEAT(seat)
    if (seat != except && has_claim(seat, claim) && (!first || seat->ticket < first->ticket))
        first = seat;
    return first;
}

/* What a waiting process has seen of the one that has the turn. */
struct vigil {
    uint64_t turn, steps, since;
};

static bool has_been_silent(struct vigil *vigil, uint64_t turn, uint64_t limit) {
    uint64_t steps = gs.channel->processes[holder_of(turn)->process % GS_MAX_PROCESSES].steps;
    if (vigil->turn != turn || vigil->steps != steps)
        *vigil = (struct vigil){turn, steps, gs_real_time()};
    return gs_real_time() - vigil->since > limit && !gs.settings.debugger;
}

/* Takes the turn from a process that cannot pass it on, and gives it to the one that is next. Which of the
 * waiting processes does this is a matter of luck, and makes no difference. */
static void look_after(uint64_t turn, struct vigil *vigil) {
    struct gs_seat *holder = holder_of(turn);
    pid_t pid = holder->pid;
    if (holder->is_leaving)
        gs_await_end(pid);
    enum gs_fate fate = gs_fate_of(pid);
    bool was_loading = holder->is_loading, ended = fate == GS_FATE_ENDED;
    bool is_silent = has_been_silent(vigil, turn, was_loading ? LONGEST_LOAD : LONGEST_SILENCE);
    if (was_loading && (fate != GS_FATE_RUNS || is_silent) && atomic_exchange(&holder->is_loading, false))
        holder->is_outsider = true;
    /* The run ends with its first process, and the others are about to be killed. */
    if (ended && pid == gs.channel->processes->pid) {
        holder->is_leaving = false;
        return;
    }
    if (!(ended || holder->is_outsider || fate == GS_FATE_STOPPED || is_silent) ||
        !move_turn(turn, gs_member.seat))
        return;
    turn = gs.channel->family.turn;
    gs.channel->family.changes++;
    if (holder->is_outsider)
        gs_expect_outsiders();
    if (ended && !holder->is_outsider)
        gs_await_signals(holder->parent);
    if (ended || holder->is_outsider) {
        gs_seat_free(holder);
    } else {
        holder->is_stopped = holder->state != GS_SEAT_RUNS;
        gs.channel->tally.outside = true;
    }
    move_turn(turn, first_with(CLAIM_HAS_WORK, NULL));
}

void gs_family_await_turn(void) {
    struct gs_seat *own = gs_member.seat;
    struct vigil vigil = {0};
    bool has_waited = false;
    for (uint64_t watch = FIRST_WATCH; !gs.channel->released;) {
        uint32_t bell = own->bell;
        own->is_stopped = false;
        uint64_t turn = gs.channel->family.turn;
        const struct gs_seat *holder = holder_of(turn);
        if (holder == own) {
            gs_member.turn = turn;
            own->state = GS_SEAT_RUNS;
            return;
        }
        if (has_waited && own->state == GS_SEAT_RESERVED && gs_syscall(SYS_getppid) != own->parent)
            own->state = GS_SEAT_READY; /* The parent was killed in the middle of its fork. */
        if (!holder) {
            move_turn(turn, own);
        } else if (has_waited || holder->is_leaving || holder->is_outsider) {
            look_after(turn, &vigil);
            has_waited = false;
        } else {
            struct timespec length = gs_timespec(watch);
            has_waited = gs_syscall(SYS_futex, &own->bell, FUTEX_WAIT, bell, &length) == -ETIMEDOUT;
            watch *= has_waited && watch < LAST_WATCH ? 2 : 1;
        }
    }
    gs_member.seat = NULL;
}

struct gs_outlook gs_family_outlook(void) {
    struct gs_outlook outlook = {.deadline = GS_FOREVER};
    FOR_EACH_SEAT(seat) {
        uint32_t state = seat->state;
        if (seat == gs_member.seat || state == GS_SEAT_FREE || state == GS_SEAT_RESERVED)
            continue;
        bool is_away = state == GS_SEAT_RUNS || seat->is_stopped;
        outlook.is_open |= is_away || (state == GS_SEAT_IDLE && seat->is_open);
        if (is_away)
            continue;
        outlook.stalled = seat->has_stall ? seat : outlook.stalled;
        if (seat->deadline < outlook.deadline) {
            outlook.deadline = seat->deadline;
            outlook.first = seat->first_wait;
        }
    }
    return outlook;
}

static void set_due(void) {
    struct gs_outlook others = gs_family_outlook();
    gs_member.due = others.deadline < gs_clock.now + GS_QUANTUM ? others.deadline : gs_clock.now + GS_QUANTUM;
    gs_member.is_awaited = others.deadline != GS_FOREVER && others.first != GS_WAIT_STALL;
}

void gs_family_begin_turn(void) {
    const struct gs_family *family = &gs.channel->family;
    gs_sched.io_happened = true;
    if (!gs_member.seat)
        return;
    gs_clock_catch_up();
    gs_sched.stalled = family->stalled < gs.settings.max_stall ? family->stalled : gs.settings.max_stall;
    gs_sched.stalled_until = family->stalled_until;
    set_due();
    if (gs.channel->failed)
        gs_decide_nothing_more();
    if (atomic_exchange(&gs_member.seat->must_end_stall, false))
        gs_end_stalls(1);
}

void gs_family_hand_in(void) {
    struct gs_family *family = &gs.channel->family;
    struct gs_seat *own = gs_member.seat;
    const struct gs_thread *first = TAILQ_FIRST(&gs_sched.timers), *thread;
    own->deadline = gs_sched.next_deadline;
    own->first_wait = first && first->wait->deadline == own->deadline ? first->wait->kind : GS_WAIT_SIGNAL;
    own->has_stall = false;
    TAILQ_FOREACH(thread, &gs_sched.timers, in_timers) {
        own->has_stall |= thread->wait->kind == GS_WAIT_STALL;
    }
    if (!gs_has_family_turn())
        return;
    if (gs_member.steps != gs_sched.steps) {
        family->changes++;
        family->nap = family->is_stuck = 0;
    }
    gs_member.steps = gs_sched.steps;
    own->seen = family->changes;
    own->ticket = ++family->tickets;
    family->stalled = gs_sched.stalled;
    family->stalled_until = gs_sched.stalled_until;
    if (gs.channel->latest_time < gs_clock.now)
        gs.channel->latest_time = gs_clock.now;
}

/* Gives the turn to `next`, unless this process has lost it already, and waits until it comes back. */
static void queue(enum gs_seat_state state, struct gs_seat *next) {
    int32_t running = atomic_exchange(&gs.process->running, 0);
    gs_member.seat->is_leaving = false;
    gs_member.seat->state = state;
    move_turn(gs_member.turn, next);
    gs_family_await_turn();
    gs_family_begin_turn();
    gs.process->running = running;
}

static void queue_with_work(struct gs_seat *next) {
    if (next)
        gs.channel->tally.schedule = gs_mix(gs.channel->tally.schedule + gs_self->place, next->thread);
    if (next && gs.settings.trace)
        gs_trace(gs_self, GS_MARK_SWITCH, NULL, next->thread);
    queue(GS_SEAT_READY, next);
    gs.process->running = *gs_thread_tid(gs_self);
}

/* Each round of a proved spin takes a nudge, and counts as a single step. So the real time from one round to
 * the next has to be added. */
static void spin_in_real_time(uint64_t deadline) {
    static uint64_t last_step, last_time;
    uint64_t now = gs_real_time(), left = deadline - gs_clock.now;
    if (last_time && gs_sched.steps == last_step + 1)
        gs_clock_skip(now - last_time < left ? now - last_time : left);
    last_step = gs_sched.steps;
    last_time = now;
    gs.channel->tally.outside = true;
}

/* A process that spins while all others wait can get nowhere before the next deadline. A loop that works may
 * look like a spin too, so time jumps only to the end of another's stall, unless the spin has been proved. */
static void skip_spin(void) {
    struct gs_outlook outlook = gs_family_outlook();
    bool is_own = gs_sched.next_deadline <= outlook.deadline;
    uint64_t deadline = is_own ? gs_sched.next_deadline : outlook.deadline;
    if (deadline <= gs_clock.now || deadline == GS_FOREVER || !TAILQ_EMPTY(&gs_sched.runnable) ||
        gs.settings.real_time || (!gs_self->nudged && (is_own || outlook.first != GS_WAIT_STALL)))
        return;
    if (!outlook.is_open && !gs_sched.loose && !gs.channel->family.has_outsiders)
        gs_clock_skip(deadline - gs_clock.now);
    else if (gs_self->nudged)
        spin_in_real_time(deadline);
}

void gs_family_give_way(bool yields) {
    gs_family_hand_in();
    if (!gs_has_family_turn()) {
        gs_member.steps--; /* It has run since the others last looked, whatever it told them. */
        queue_with_work(NULL);
        return;
    }
    uint64_t changes = gs.channel->family.changes;
    struct gs_seat *next = first_with(CLAIM_IS_DUE, gs_member.seat);
    if (next || (next = first_with(CLAIM_HAS_WORK, gs_member.seat)))
        queue_with_work(next);
    else
        set_due();
    if (yields && gs_member.seat && changes == gs.channel->family.changes &&
        !first_with(CLAIM_HAS_WORK, gs_member.seat))
        skip_spin();
}

bool gs_family_rest(bool is_open) {
    struct gs_seat *own = gs_member.seat;
    bool had_turn = gs_has_family_turn(), has_run = gs_member.steps != gs_sched.steps;
    own->is_open = is_open;
    gs_family_hand_in();
    struct gs_seat *next = had_turn ? first_with(CLAIM_HAS_WORK, own) : NULL;
    if (had_turn && !next)
        return false;
    if (has_run && next)
        gs.channel->tally.schedule = gs_mix(gs.channel->tally.schedule + gs_self->place, next->thread);
    queue(had_turn ? GS_SEAT_IDLE : GS_SEAT_READY, next);
    return true;
}

void gs_family_step_aside(void) {
    if (!gs_has_family() || !gs_has_family_turn())
        return;
    gs_family_hand_in();
    gs.channel->family.changes++;
    gs.channel->tally.outside = true;
    move_turn(gs_member.turn, first_with(CLAIM_ANY, gs_member.seat));
}

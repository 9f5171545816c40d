/* Proves that a loop which yields or sleeps can never end, which makes it a deadlock.
 *
 * The proof is that the program is in the same state after a round as before it, while nothing can come from
 * outside: every other thread waits for good, or goes round such a loop too. A loop that counts its rounds,
 * allocates, or looks at the clock is never in the same state twice, and is left to the timeout. */
#include "runtime/detect/detect.h"

#define FIRST_LOOK                                                                                         \
    4096                /* yields and sleeps; the gap doubles, so that a long run spends little on looking \
                         */
#define WARM_UP 64      /* of those, in which each thread that is not blocked for good must have made one */
#define ON_REAL_CLOCK 8 /* takes the place of both where sleeps take real time */
#define MOST_ROUNDS 4096
#define MOST_LOOPS 8
#define EQUAL_STATES 3
/* Native code can give up a spin by the processor's cycle counter, which leaves no trace in its state. So it
 * must be in the same state after this much real time, too. */
#define NATIVE_PATIENCE (600 * GS_MILLISECOND)

static uint64_t idles, next_look, warm_up;
static bool is_proved;
static size_t loop_count;
static struct loop {
    const struct gs_thread *thread;
    uint64_t state;
    uint32_t readings;
    uint64_t calls, releases; /* the thread's counts of system calls and of releases of the GIL */
    unsigned equal_states;
    bool has_waited;
} loops[MOST_LOOPS];

static struct loop *loop_of(const struct gs_thread *thread) {
    for (size_t i = 0; i < loop_count; i++)
        if (loops[i].thread == thread)
            return &loops[i];
    return NULL;
}

bool gs_is_spinning(const struct gs_thread *thread) {
    return is_proved && loop_of(thread);
}

/* A grandchild may be left of the processes that have ended. It can write to a pipe, but it can end no other
 * wait without shared memory, and that already rules out a proof. */
static enum gs_reach harmless_reach(const struct gs_wait *wait) {
    return gs.spawned && wait->kind == GS_WAIT_IO ? GS_REACH_PROCESS : GS_REACH_FAMILY;
}

static bool is_closed(void) {
    if (gs_sched.loose || gs_clock.alarm || gs_is_unwinding())
        return false;
    FOR_EACH_THREAD (thread) {
        const struct gs_wait *wait = thread->state == GS_BLOCKED ? thread->wait : NULL;
        if (wait && wait->reach && wait->reach(wait) > harmless_reach(wait))
            return false;
        bool is_for_good = wait && (!wait->deadline || wait->deadline == GS_FOREVER);
        if (loop_of(thread) ? wait && wait->kind != GS_WAIT_SLEEP : !is_for_good)
            return false;
    }
    return !gs_has_relatives() && !gs_has_foreign_threads(true);
}

/* Whether the loop has asked the system anything since its last round. A sleep or a yield of Python's
 * releases the GIL and reads the clock once. */
static bool has_asked(const struct loop *loop, const struct gs_thread *self, bool is_native) {
    return self->clock_readings - loop->readings > !is_native || self->counts[GS_EV_IO] != loop->calls ||
           self->counts[GS_EV_GIL_RELEASE] - loop->releases > 1;
}

/* Returns false if the loop has got somewhere since its last round, or could have. */
static bool compare(struct loop *loop, const struct gs_thread *self) {
    bool is_native;
    uint64_t state = gs_hash_state(self, &is_native);
    if (!state || (loop->state && (state != loop->state || has_asked(loop, self, is_native))))
        return false;
    loop->state = state;
    loop->readings = self->clock_readings;
    loop->calls = self->counts[GS_EV_IO];
    loop->releases = self->counts[GS_EV_GIL_RELEASE];
    if (++loop->equal_states == EQUAL_STATES - 1 && is_native && !loops->has_waited) {
        gs_syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = NATIVE_PATIENCE});
        loops->has_waited = true;
        for (size_t i = 0; i < loop_count; i++)
            loops[i].equal_states = loops[i].state != 0;
    }
    return true;
}

static bool goes_on_looking(struct gs_thread *self, uint64_t round) {
    struct loop *loop = loop_of(self);
    if (!loop && round < warm_up && loop_count < MOST_LOOPS)
        *(loop = &loops[loop_count++]) = (struct loop){.thread = self};
    if (!loop || round >= MOST_ROUNDS)
        return false;
    if (round < warm_up || loop->equal_states >= EQUAL_STATES)
        return true;
    if (!is_closed() || !compare(loop, self))
        return false;
    for (size_t i = 0; i < loop_count; i++)
        if (loops[i].equal_states < EQUAL_STATES)
            return true;
    is_proved = true;
    gs_report_deadlock();
    return false;
}

void gs_look_for_endless_loop(struct gs_thread *self) {
    if (!gs.running || gs.settings.revision < 3)
        return;
    if (!idles) {
        next_look = gs.settings.real_time ? ON_REAL_CLOCK : FIRST_LOOK;
        warm_up = gs.settings.real_time ? ON_REAL_CLOCK : WARM_UP;
    }
    if (++idles < next_look || goes_on_looking(self, idles - next_look))
        return;
    next_look = 2 * idles;
    loop_count = 0;
}

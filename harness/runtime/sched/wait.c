/* Blocked threads: who waits for which object, until when, and which waits must be polled.
 * Every caller of gs_block() tries its operation again afterwards, so a spurious wake-up is harmless. */
#include "runtime/sched/sched.h"

#include <errno.h>

#define BUCKETS 127    /* a prime, so that aligned addresses spread out */
#define MOST_RETRIES 4 /* a thread that has lost a lock so many times in a row gets it next */

static struct gs_thread_list waiters[BUCKETS];

static struct gs_thread_list *bucket_of(const void *object) {
    return &waiters[(uintptr_t)object % BUCKETS];
}

static bool is_timed(const struct gs_wait *wait) {
    return wait->deadline && wait->deadline != GS_FOREVER;
}

void gs_waits_reset(void) {
    for (size_t i = 0; i < BUCKETS; i++)
        TAILQ_INIT(&waiters[i]);
    TAILQ_INIT(&gs_sched.timers);
    TAILQ_INIT(&gs_sched.polled);
    gs_update_next_deadline();
}

void gs_update_next_deadline(void) {
    struct gs_thread *first = TAILQ_FIRST(&gs_sched.timers);
    gs_sched.next_deadline = first ? first->wait->deadline : GS_FOREVER;
    if (gs_clock.alarm && gs_clock.alarm < gs_sched.next_deadline)
        gs_sched.next_deadline = gs_clock.alarm;
}

static void add_timer(struct gs_thread *self) {
    struct gs_thread *before = TAILQ_LAST(&gs_sched.timers, gs_thread_list);
    while (before && before->wait->deadline > self->wait->deadline)
        before = TAILQ_PREV(before, gs_thread_list, in_timers);
    if (before)
        TAILQ_INSERT_AFTER(&gs_sched.timers, before, self, in_timers);
    else
        TAILQ_INSERT_HEAD(&gs_sched.timers, self, in_timers);
    gs_update_next_deadline();
}

void gs_enter_wait(struct gs_thread *self, const struct gs_wait *wait) {
    GS_ASSERT(self->state == GS_RUNNING && !self->wait);
    self->state = GS_BLOCKED;
    self->wait = wait;
    self->since = gs_clock.now;
    if (gs.settings.patient && wait->kind == GS_WAIT_FUTEX && !wait->is_over) {
        self->woken_by_kernel = false;
        self->listens_on = wait->object;
    }
    TAILQ_INSERT_TAIL(bucket_of(wait->object), self, in_queue);
    if (is_timed(wait))
        add_timer(self);
    if (gs.plan.calibrate && is_timed(wait) && wait->deadline - gs_clock.now > gs.settings.max_stall / 2)
        gs.channel->profile.has_long_timeout |= wait->deadline - gs_clock.now <= gs.settings.max_stall;
    if (wait->is_over)
        TAILQ_INSERT_TAIL(&gs_sched.polled, self, in_polled);
}

void gs_end_wait(struct gs_thread *thread, enum gs_woke reason) {
    const struct gs_wait *wait = thread->wait;
    GS_ASSERT(thread->state == GS_BLOCKED &&
              (reason != GS_TIMED_OUT || wait->kind == GS_WAIT_STALL || wait->deadline <= gs_clock.now));
    TAILQ_REMOVE(bucket_of(wait->object), thread, in_queue);
    if (is_timed(wait)) {
        TAILQ_REMOVE(&gs_sched.timers, thread, in_timers);
        gs_update_next_deadline();
    }
    if (wait->is_over)
        TAILQ_REMOVE(&gs_sched.polled, thread, in_polled);
    thread->wait = NULL;
    thread->woke = reason;
    gs_make_runnable(thread);
}

static bool is_interrupted(const struct gs_thread *thread, const struct gs_wait *wait) {
    return wait->interruptible && thread->signalled > (wait->restartable ? GS_SIGNALLED_RESTART : 0);
}

/* Marks a timeout that ran out with the help of a stall, for the explanation of a failure. */
static void trace_timeout(struct gs_thread *self, const struct gs_wait *wait, uint64_t start) {
    if (gs_sched.stalled && gs_sched.stalled_until >= start && wait->kind != GS_WAIT_SLEEP &&
        wait->kind != GS_WAIT_GIL)
        gs_trace(self, GS_MARK_TIMED_OUT, NULL, wait->deadline > start ? wait->deadline - start : 0);
}

enum gs_woke gs_block(struct gs_thread *self, const struct gs_wait *wait) {
    /* A loose thread found its lock taken, and then another thread may have released the lock and woken
     * nobody. So it must try again before it waits. */
    if (self->state == GS_LOOSE) {
        gs_rejoin(self);
        return GS_WOKEN;
    }
    uint64_t start = gs_clock.now;
    if (is_timed(wait) && wait->deadline <= start) {
        /* The thread itself may have been stalled between choosing its deadline and getting here. */
        if (gs.settings.trace && wait->deadline < self->since && self->woke == GS_TIMED_OUT)
            trace_timeout(self, wait, wait->deadline);
        return GS_TIMED_OUT;
    }
    int saved_errno = errno;
    gs_set_busy(self, true);
    GS_TELL_OBSERVER(pause);
    self->retries++;
    self->readings_in_a_row = 0;
    if (is_interrupted(self, wait)) {
        self->woke = GS_INTERRUPTED;
    } else if (self->reentered) {
        /* A signal handler has passed points since the caller tried its operation. Another thread may have
         * run then, and made the wake-up that the caller is about to wait for. */
        self->woke = GS_WOKEN;
    } else {
        if (gs.settings.trace)
            gs_trace(self, GS_MARK_BLOCKED, wait->lock ? wait->lock : wait->object, wait->kind);
        gs_enter_wait(self, wait);
        gs_sched_hooks.blocks(self);
        gs_pass_turn(self, true);
        self->listens_on = NULL;
        if (gs.settings.trace && self->woke == GS_TIMED_OUT)
            trace_timeout(self, wait, start);
    }
    self->signalled = GS_NOT_SIGNALLED;
    self->reentered = false;
    GS_TELL_OBSERVER(resume, self);
    gs_set_busy(self, false);
    errno = saved_errno;
    if (wait->kind != GS_WAIT_CONDITION) /* a condition's waiter has to get its mutex back first */
        gs_run_deferred(self);
    return self->woke;
}

int gs_wake(const void *object, int count) {
    int woken = 0;
    for (struct gs_thread *thread = TAILQ_FIRST(bucket_of(object)), *next; thread && woken < count;
         thread = next) {
        next = TAILQ_NEXT(thread, in_queue);
        if (thread->wait->object == object) {
            if (thread->wait->kind != GS_WAIT_MUTEX)
                GS_TELL_OBSERVER(mark, GS_ACCESS_WAKE, NULL, thread->id);
            gs_end_wait(thread, GS_WOKEN);
            if (thread->retries >= MOST_RETRIES)
                gs_sched.owed = thread;
            woken++;
        }
    }
    return woken;
}

void gs_wake_all_spuriously(void) {
    FOR_EACH_THREAD (thread)
        if (thread->state == GS_BLOCKED && thread->wait->object)
            gs_end_wait(thread, GS_WOKEN);
}

bool gs_end_stalls(unsigned most) {
    unsigned ended = 0;
    for (struct gs_thread *thread = TAILQ_FIRST(&gs_sched.timers), *next; thread && ended < most;
         thread = next) {
        next = TAILQ_NEXT(thread, in_timers);
        if (thread->wait->kind == GS_WAIT_STALL) {
            gs_end_wait(thread, GS_WOKEN);
            ended++;
        }
    }
    return ended;
}

static void attend_to_news(void) {
    FOR_EACH_THREAD (thread) {
        if (thread->state == GS_LOOSE && atomic_exchange(&thread->wants_turn_back, false)) {
            gs_sched.loose--;
            gs_sched.computing -= thread->computing;
            thread->computing = false;
            gs_make_runnable(thread);
        } else if (thread->state != GS_BLOCKED) {
            continue;
        } else if (thread->wants_turn_back || is_interrupted(thread, thread->wait)) {
            gs_end_wait(thread, GS_INTERRUPTED);
        } else if (thread->wait->kind == GS_WAIT_SEMAPHORE) {
            /* A signal handler may have called sem_post(), which is the only wake-up that it is allowed to
             * make. */
            gs_end_wait(thread, GS_WOKEN);
        } else if (thread->wait->kind == GS_WAIT_FUTEX && atomic_exchange(&thread->woken_by_kernel, false)) {
            gs.channel->tally.outside = true;
            gs_end_wait(thread, GS_WOKEN);
        }
    }
}

void gs_check_waits(bool poll) {
    if (gs_clock.alarm && gs_clock.alarm <= gs_clock.now)
        gs_clock_ring_alarm();
    for (struct gs_thread *first;
         (first = TAILQ_FIRST(&gs_sched.timers)) && first->wait->deadline <= gs_clock.now;)
        gs_end_wait(first, GS_TIMED_OUT);
    if (gs_sched.has_news && atomic_exchange(&gs_sched.has_news, false)) {
        attend_to_news();
        poll = true;
    }
    if (!poll)
        return;
    gs_sched.io_happened = false;
    for (struct gs_thread *thread = TAILQ_FIRST(&gs_sched.polled), *next; thread; thread = next) {
        next = TAILQ_NEXT(thread, in_polled);
        if (thread->wait->is_over(thread->wait))
            gs_end_wait(thread, GS_WOKEN);
    }
}

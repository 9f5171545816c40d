/* Vector clocks for starts, wake-ups and joins, and a set of locks for each thread. Taking a lock orders
 * nothing here, since another schedule may take it in the other order. */
#include "analysis/conflicts/order.h"

#include "common/util.h"

#include <stdlib.h>
#include <string.h>

#define MOST_CLOCKS 65536 /* Past these, wake-ups order nothing more. */

struct order *order_new(void) {
    struct order *order = allocate(sizeof *order);
    order->running = order->threads;
    APPEND(order->clocks, order->clock_count);
    return order;
}

void order_free(struct order *order) {
    free(order->clocks);
    free(order);
}

/* Situations refer to clocks, so a clock is never changed: the thread gets a new one. */
static void advance(struct order *order, struct situation *thread, struct vector_clock learned) {
    if (order->clock_count == MOST_CLOCKS)
        return;
    for (size_t i = 0; i < CLOCK_THREADS; i++)
        if (order->clocks[thread->clock].ticks[i] > learned.ticks[i])
            learned.ticks[i] = order->clocks[thread->clock].ticks[i];
    learned.ticks[thread->thread % CLOCK_THREADS]++;
    thread->clock = order->clock_count;
    *APPEND(order->clocks, order->clock_count) = learned;
}

static struct situation *thread_with_id(struct order *order, uint32_t id) {
    for (size_t i = order->thread_count; i--;)
        if (order->ids[i] == id)
            return &order->threads[i];
    if (order->thread_count == MOST_THREADS)
        return &order->threads[id % MOST_THREADS];
    struct situation *thread = &order->threads[order->thread_count];
    *thread = (struct situation){.thread = order->thread_count};
    order->ids[order->thread_count++] = id;
    advance(order, thread, (struct vector_clock){0});
    return thread;
}

void order_take_lock(struct order *order, uint64_t lock) {
    uint64_t *locks = order->running->locks;
    memmove(locks + 1, locks, (HELD_LOCKS - 1) * sizeof *locks);
    *locks = lock;
}

static bool drop_lock(struct situation *thread, uint64_t lock) {
    for (size_t i = 0; i < HELD_LOCKS; i++)
        if (thread->locks[i] == lock) {
            memmove(&thread->locks[i], &thread->locks[i + 1], (HELD_LOCKS - 1 - i) * sizeof lock);
            thread->locks[HELD_LOCKS - 1] = 0;
            return true;
        }
    return false;
}

void order_release_lock(struct order *order, uint64_t lock) {
    bool dropped = drop_lock(order->running, lock);
    for (size_t i = 0; i < order->thread_count && !dropped; i++)
        dropped = drop_lock(&order->threads[i], lock);
}

/* A join that does not have to wait is woken by nobody, and does not say whom it joins. So it is taken to
 * come after all threads that have ended. */
static void resume(struct order *order, uint32_t id, enum gs_event event) {
    struct situation *thread = order->running;
    if (!order->thread_count || order->ids[thread->thread] != id)
        thread = order->running = thread_with_id(order, id);
    if (event == GS_EV_JOIN)
        advance(order, thread, order->ended);
    for (size_t i = 0; i < CLOCK_THREADS && event == GS_EV_EXIT; i++)
        if (order->clocks[thread->clock].ticks[i] > order->ended.ticks[i])
            order->ended.ticks[i] = order->clocks[thread->clock].ticks[i];
}

static void wake(struct order *order, uint32_t id) {
    struct situation *woken = thread_with_id(order, id);
    advance(order, woken, order->clocks[order->running->clock]);
    advance(order, order->running, (struct vector_clock){0});
}

/* Locks that a thread releases while it is the only one are not logged, so all count as released. */
static void forget_locks(struct order *order) {
    for (struct situation *thread = order->threads; thread < order->threads + order->thread_count; thread++)
        *thread = (struct situation){.clock = thread->clock, .thread = thread->thread};
}

bool order_follow(struct order *order, const struct access *access, const struct anchor *anchor) {
    bool is_gil = access->address == (uintptr_t)GS_THE_GIL;
    if (access->kind == ACCESS_RESUME)
        resume(order, access->thread, anchor->event);
    else if (access->kind == ACCESS_WAKE)
        wake(order, access->detail);
    else if ((access->kind == ACCESS_LOCK || access->kind == ACCESS_UNLOCK) && is_gil)
        order->running->holds_gil = access->kind == ACCESS_LOCK;
    else if (access->kind == ACCESS_LOCK)
        order_take_lock(order, access->address);
    else if (access->kind == ACCESS_UNLOCK)
        order_release_lock(order, access->address);
    else if (access->kind == ACCESS_ALONE)
        forget_locks(order);
    else
        return false;
    return true;
}

bool can_race(const struct order *order, const struct situation *earlier, const struct situation *later) {
    if (earlier->thread == later->thread || (earlier->holds_gil && later->holds_gil))
        return false;
    size_t slot = earlier->thread % CLOCK_THREADS;
    if (slot != later->thread % CLOCK_THREADS &&
        order->clocks[later->clock].ticks[slot] >= order->clocks[earlier->clock].ticks[slot])
        return false;
    for (size_t i = 0; i < HELD_LOCKS && earlier->locks[i]; i++)
        for (size_t j = 0; j < HELD_LOCKS; j++)
            if (earlier->locks[i] == later->locks[j])
                return false;
    return true;
}

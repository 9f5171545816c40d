/* Which accesses of a log cannot race: those that a start, a wake-up or a join orders, and those under one
 * lock. */
#ifndef GS_ANALYSIS_ORDER_H
#define GS_ANALYSIS_ORDER_H

#include "analysis/conflicts/access_log.h"

#define CLOCK_THREADS 32 /* Later threads share their clocks with earlier ones. */
#define HELD_LOCKS                                                                           \
    4 /* A Python lock that serves as a signal is held for good, so the oldest is forgotten. \
       */
#define MOST_THREADS 4096

/* What is true of a thread for a stretch of its accesses. */
struct situation {
    uint64_t locks[HELD_LOCKS]; /* the newest first; 0 for none */
    uint32_t clock;             /* an index into the order's clocks */
    uint16_t thread;            /* from 0, in order of appearance */
    bool holds_gil;
};

struct order {
    struct vector_clock {
        uint32_t ticks[CLOCK_THREADS];
    } * clocks;
    size_t clock_count;
    uint32_t ids[MOST_THREADS];
    struct situation threads[MOST_THREADS];
    size_t thread_count;
    struct situation *running;
    struct vector_clock ended; /* It joins the clocks of all threads that have ended. */
};

struct order *order_new(void);
void order_free(struct order *order);
/* Takes the log's next entry into account. Returns whether `running`, or what it points to, may have changed.
 */
bool order_follow(struct order *order, const struct access *access, const struct anchor *anchor);
/* For locks that no wrapper sees. */
void order_take_lock(struct order *order, uint64_t lock);
void order_release_lock(struct order *order, uint64_t lock);
bool can_race(const struct order *order, const struct situation *earlier, const struct situation *later);

#endif

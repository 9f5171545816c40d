/* Runs small threaded programs on the scheduler alone. Each run is a child process, as a real one is. */
#ifndef GS_TESTS_SCHEDULER_RIG_H
#define GS_TESTS_SCHEDULER_RIG_H

#include "runtime/sched/decide.h"

#define MOST_ENTRIES 20000
#define MAX_STALL (100 * GS_MILLISECOND)
#define DEADLOCKED 3 /* the exit status of a run in which no thread can wake */

/* What the threads of a run have written down, in order. */
struct journal {
    size_t count;
    struct entry {
        uint64_t thread, value, time;
    } entries[MOST_ENTRIES];
};

struct lock {
    bool taken;
};

/* These outlive the run. */
extern struct journal *journal;
extern struct gs_channel *channel;

/* Returns the run's exit status. `overrides` may be those that the last run made. */
int run(void (*program)(void), struct gs_plan plan, const struct gs_override *overrides, size_t count);

/* For the program. Threads are numbered from 1 in the order of their starts, and the first thread is 0. */
void start_thread(void (*body)(void));
void join_all(void);
unsigned thread_number(void);
void write_down(uint64_t value);
/* A scheduling point at a site of the caller's choice. */
void pass_point(uint32_t site);
void sleep_for(uint64_t nanoseconds);
void lock(struct lock *lock);
void unlock(struct lock *lock);

#endif

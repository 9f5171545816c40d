// What the test programs share: checks that abort with a message, and shorthand for threads and time.
#ifndef TESTS_CHECK_H
#define TESTS_CHECK_H

#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))
#define OK(call) CHECK((call) == 0)
#define UNUSED __attribute__((unused))

// Durations are in nanoseconds.
#define MILLISECOND INT64_C(1000000)
#define SECOND (1000 * MILLISECOND)
#define HOUR (3600 * SECOND)

static inline _Noreturn void fail(int line, const char *condition) {
    // NOLINTNEXTLINE(bugprone-signal-handler): the test has failed by then
    fprintf(stderr, "line %d: check failed: %s\n", line, condition);
    abort();
}

static inline pthread_t spawn(void *(*body)(void *), void *argument) {
    pthread_t thread;
    OK(pthread_create(&thread, NULL, body, argument));
    return thread;
}

static inline void *join(pthread_t thread) {
    void *result;
    OK(pthread_join(thread, &result));
    return result;
}

// Runs `body` on `count` threads, each given its index, and waits for them all.
static inline void run_threads(int count, void *(*body)(void *)) {
    pthread_t threads[count];
    for (intptr_t i = 0; i < count; i++)
        threads[i] = spawn(body, (void *)i);
    for (int i = 0; i < count; i++)
        join(threads[i]);
}

static inline void lock(pthread_mutex_t *mutex) {
    OK(pthread_mutex_lock(mutex));
}

static inline void unlock(pthread_mutex_t *mutex) {
    OK(pthread_mutex_unlock(mutex));
}

// Invites a switch between the read and the write, so a lock that excludes nobody loses an update.
static inline void slow_increment(int *counter) {
    int seen = *counter;
    sched_yield();
    *counter = seen + 1;
}

static inline int64_t now(clockid_t clock) {
    struct timespec time;
    OK(clock_gettime(clock, &time));
    return time.tv_sec * SECOND + time.tv_nsec;
}

static inline struct timespec to_timespec(int64_t time) {
    return (struct timespec){.tv_sec = time / SECOND, .tv_nsec = time % SECOND};
}

static inline struct timespec after(clockid_t clock, int64_t duration) {
    return to_timespec(now(clock) + duration);
}

static inline bool reached(clockid_t clock, struct timespec deadline) {
    return now(clock) >= deadline.tv_sec * SECOND + deadline.tv_nsec;
}

#endif

/* Barriers. A glibc barrier cannot be tried without blocking, so a controlled process keeps its own state in
 * the caller's pthread_barrier_t instead. */
#include "runtime/intercept/intercept.h"

#define OURS 0x67696c73u

struct barrier {
    _Atomic uint32_t round, arrived, inside;
    uint32_t parties;
    uint32_t unused[3], mark; /* past the fields of glibc's */
};
_Static_assert(sizeof(struct barrier) <= sizeof(pthread_barrier_t), "it must fit in the caller's object");

GS_EXPORT int pthread_barrier_init(pthread_barrier_t *object, const pthread_barrierattr_t *attributes,
                                   unsigned parties) {
    struct barrier *barrier = (struct barrier *)object;
    int shared = PTHREAD_PROCESS_PRIVATE;
    if (attributes)
        pthread_barrierattr_getpshared(attributes, &shared);
    barrier->mark = 0;
    if (!gs_controlled() || !parties || shared != PTHREAD_PROCESS_PRIVATE)
        return GS_REAL(pthread_barrier_init)(object, attributes, parties);
    *barrier = (struct barrier){.parties = parties, .mark = OURS};
    return 0;
}

GS_EXPORT int pthread_barrier_wait(pthread_barrier_t *object) {
    struct barrier *barrier = (struct barrier *)object;
    if (barrier->mark != OURS)
        return GS_REAL(pthread_barrier_wait)(object);
    struct gs_thread *self = gs_controlled();
    if (self)
        gs_point(self, GS_EV_WAIT, barrier, GS_CALLER);
    barrier->inside++;
    uint32_t round = barrier->round;
    bool last = ++barrier->arrived == barrier->parties;
    if (last) {
        barrier->arrived = 0;
        barrier->round++;
        gs_futex_wake_all(&barrier->round);
    }
    while (barrier->round == round)
        gs_futex_wait(&barrier->round, round, GS_WAIT_BARRIER);
    if (--barrier->inside == 0)
        gs_futex_wake_all(&barrier->inside);
    return last ? PTHREAD_BARRIER_SERIAL_THREAD : 0;
}

/* Like glibc's, it waits for the threads that have been released but have not yet left. */
GS_EXPORT int pthread_barrier_destroy(pthread_barrier_t *object) {
    struct barrier *barrier = (struct barrier *)object;
    if (barrier->mark != OURS)
        return GS_REAL(pthread_barrier_destroy)(object);
    for (uint32_t inside; (inside = barrier->inside);)
        gs_futex_wait(&barrier->inside, inside, GS_WAIT_BARRIER);
    return 0;
}

/* C11 threads. glibc builds them on internal calls of its pthread functions, which pass no wrapper. So they
 * are built again here on the wrapped functions. */
#include "runtime/intercept/intercept.h"

#include <errno.h>
#include <threads.h>

static int translate(int error) {
    switch (error) {
    case 0:
        return thrd_success;
    case EBUSY:
        return thrd_busy;
    case ETIMEDOUT:
        return thrd_timedout;
    case ENOMEM:
        return thrd_nomem;
    default:
        return thrd_error;
    }
}

/* An int comes back in the same register as a pointer, and thrd_join() keeps only those bits. */
GS_EXPORT int thrd_create(thrd_t *thread, thrd_start_t start, void *argument) {
    return translate(pthread_create(thread, NULL, (void *(*)(void *))(void (*)(void))start, argument));
}

GS_EXPORT int thrd_join(thrd_t thread, int *result) {
    void *value = NULL;
    int error = pthread_join(thread, &value);
    if (result)
        *result = (int)(intptr_t)value;
    return translate(error);
}

GS_EXPORT void thrd_yield(void) {
    sched_yield();
}

GS_EXPORT int thrd_sleep(const struct timespec *length, struct timespec *left) {
    int error = clock_nanosleep(CLOCK_REALTIME, 0, length, left);
    return error == 0 ? 0 : error == EINTR ? -1 : -2;
}

GS_EXPORT void call_once(once_flag *flag, void (*initialise)(void)) {
    pthread_once((pthread_once_t *)flag, initialise);
}

GS_EXPORT int mtx_lock(mtx_t *mutex) {
    return translate(pthread_mutex_lock((pthread_mutex_t *)mutex));
}

GS_EXPORT int mtx_trylock(mtx_t *mutex) {
    return translate(pthread_mutex_trylock((pthread_mutex_t *)mutex));
}

GS_EXPORT int mtx_timedlock(mtx_t *mutex, const struct timespec *time) {
    return translate(pthread_mutex_timedlock((pthread_mutex_t *)mutex, time));
}

GS_EXPORT int mtx_unlock(mtx_t *mutex) {
    return translate(pthread_mutex_unlock((pthread_mutex_t *)mutex));
}

GS_EXPORT int cnd_wait(cnd_t *condition, mtx_t *mutex) {
    return translate(pthread_cond_wait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex));
}

GS_EXPORT int cnd_timedwait(cnd_t *condition, mtx_t *mutex, const struct timespec *time) {
    return translate(pthread_cond_timedwait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex, time));
}

GS_EXPORT int cnd_signal(cnd_t *condition) {
    return translate(pthread_cond_signal((pthread_cond_t *)condition));
}

GS_EXPORT int cnd_broadcast(cnd_t *condition) {
    return translate(pthread_cond_broadcast((pthread_cond_t *)condition));
}

/* timer_create() and its family, on the virtual clock.
 *
 * When one of ours expires, a kernel timer is set to expire at once. So the kernel makes the signal, with its
 * code, value and target, and queues no more than one for each timer. SIGEV_THREAD gets a controlled thread
 * in the place of glibc's helper. Timers on a processor clock are left to the kernel. */
#include "runtime/intercept/intercept.h"
#include "runtime/sched/timers.h"

#include <errno.h>
#include <limits.h>

#define MAX_TIMERS 1024 /* past it, timers are the kernel's */
#define REAL_TIMER(function) GS_REAL_VERSION(function, "GLIBC_2.3.3")

static struct posix_timer {
    struct gs_timer timer; /* first, so that its address is that of the whole */
    struct sigevent event;
    clockid_t clock;
    uint32_t target;       /* our id of the thread that SIGEV_THREAD_ID names */
    int kernel_id;         /* it is good only in the process that made it, which a snapshot's run is not */
    pid_t kernel_owner;    /* that process */
    uint64_t overruns;     /* of the latest signal */
    size_t stack_size;     /* of the threads that the helper starts; 0 for the usual */
    _Atomic uint32_t news; /* counts expiries and the deletion, for the helper of SIGEV_THREAD */
    bool used, deleted, has_signalled;
} timers[MAX_TIMERS];

static struct posix_timer *ours(timer_t id) {
    return (uintptr_t)id - (uintptr_t)timers < sizeof timers ? id : NULL;
}

/* Returns 0, or the negated error number. */
static long make_kernel_timer(struct posix_timer *own) {
    struct sigevent event = own->event;
    const struct gs_thread *target = own->target ? gs_thread_by_id(own->target) : NULL;
    if (target)
        event._sigev_un._tid = *gs_thread_tid(target);
    if (event.sigev_notify == SIGEV_THREAD)
        event.sigev_notify = SIGEV_NONE;
    long result = gs_syscall(SYS_timer_create, own->clock, &event, &own->kernel_id);
    own->kernel_owner = result == 0 ? gs.process->pid : 0;
    return result;
}

static void expire_in_kernel(void *data) {
    struct posix_timer *own = data;
    struct itimerspec value = {.it_value = {0, 1}};
    if (own->kernel_owner != gs.process->pid && make_kernel_timer(own) != 0)
        return;
    gs_syscall(SYS_timer_settime, own->kernel_id, 0, &value, NULL);
    while (value.it_value.tv_nsec && gs_syscall(SYS_timer_gettime, own->kernel_id, &value) == 0)
        gs_cpu_relax();
}

static bool is_still_pending(const struct posix_timer *own) {
    const struct gs_thread *target = own->target ? gs_thread_by_id(own->target) : NULL;
    uint64_t pending =
        target ? gs_thread_signal_set(target, "SigPnd:") : gs_thread_signal_set(gs_self, "ShdPnd:");
    return own->has_signalled && (pending >> (own->event.sigev_signo - 1) & 1);
}

static void ring(struct gs_timer *timer) {
    struct posix_timer *own = (struct posix_timer *)timer;
    uint64_t count = gs_timer_expire(timer);
    if (own->event.sigev_notify == SIGEV_THREAD) {
        own->overruns = count - 1;
        own->news++;
        gs_wake(&own->news, 1);
    } else {
        own->overruns = is_still_pending(own) ? own->overruns + count : count - 1;
        own->has_signalled = true;
        gs_signal_by(own->event.sigev_signo, expire_in_kernel, own);
    }
}

/* The function and its argument are copied for each call, since the timer may be deleted meanwhile. */
struct notice {
    struct sigevent event;
    _Atomic uint32_t copied;
};

static void *notify(void *data) {
    struct notice *notice = data;
    struct sigevent event = notice->event;
    notice->copied = 1;
    gs_futex_wake_all(&notice->copied);
    event.sigev_notify_function(event.sigev_value);
    return NULL;
}

static int start_detached(void *(*body)(void *), void *data, size_t stack_size) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    if (stack_size)
        pthread_attr_setstacksize(&attributes, stack_size);
    int error = pthread_create(&thread, &attributes, body, data);
    pthread_attr_destroy(&attributes);
    return error;
}

static void *help(void *data) {
    struct posix_timer *own = data;
    for (uint32_t seen = 0;;) {
        while (own->news == seen)
            gs_futex_wait(&own->news, seen, GS_WAIT_SIGNAL);
        seen = own->news;
        if (own->deleted)
            break;
        struct notice notice = {.event = own->event};
        if (start_detached(notify, &notice, own->stack_size) == 0)
            while (!notice.copied)
                gs_futex_wait(&notice.copied, 0, GS_WAIT_FUTEX);
    }
    own->used = false;
    return NULL;
}

/* As with glibc's, neither the helper nor the threads that it starts take any signal. */
static int start_helper(struct posix_timer *own) {
    sigset_t all, mask;
    if (own->event.sigev_notify_attributes)
        pthread_attr_getstacksize(own->event.sigev_notify_attributes, &own->stack_size);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    int error = start_detached(help, own, 0);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return error;
}

static struct posix_timer *find_unused(void) {
    for (size_t i = 0; i < MAX_TIMERS; i++)
        if (!timers[i].used)
            return &timers[i];
    return NULL;
}

static void delete_kernel_timer(struct posix_timer *own) {
    if (own->kernel_owner == gs.process->pid)
        gs_syscall(SYS_timer_delete, own->kernel_id);
}

GS_EXPORT int timer_create(clockid_t clock, struct sigevent *event, timer_t *id) {
    struct posix_timer *own = !gs_is_processor_clock(clock) && gs_controlled() ? find_unused() : NULL;
    if (!own)
        return REAL_TIMER(timer_create)(clock, event, id);
    struct sigevent usual = {
        .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGALRM, .sigev_value.sival_ptr = own};
    *own = (struct posix_timer){
        .timer.ring = ring, .used = true, .clock = clock, .event = event ? *event : usual};
    const struct gs_thread *target =
        own->event.sigev_notify == SIGEV_THREAD_ID ? gs_thread_by_tid(own->event._sigev_un._tid) : NULL;
    own->target = target ? target->id : 0;
    long result = make_kernel_timer(own);
    if (result == 0 && own->event.sigev_notify == SIGEV_THREAD)
        result = -start_helper(own);
    if (result == 0) {
        *id = own;
    } else {
        delete_kernel_timer(own);
        own->used = false;
    }
    return (int)gs_libc_result(result);
}

static bool exists(const struct posix_timer *own) {
    return own->used && !own->deleted;
}

GS_EXPORT int timer_gettime(timer_t id, struct itimerspec *value) {
    struct posix_timer *own = ours(id);
    if (!own)
        return REAL_TIMER(timer_gettime)(id, value);
    if (!exists(own))
        return (int)gs_libc_result(-EINVAL);
    if (gs_may_use_timers())
        gs_clock_read(CLOCK_MONOTONIC); /* so that a loop which watches the timer ends */
    *value = gs_timer_read(&own->timer);
    return 0;
}

GS_EXPORT int timer_settime(timer_t id, int flags, const struct itimerspec *value, struct itimerspec *old) {
    struct posix_timer *own = ours(id);
    if (!own)
        return REAL_TIMER(timer_settime)(id, flags, value, old);
    if (!exists(own) || !gs_itimerspec_valid(value))
        return (int)gs_libc_result(-EINVAL);
    struct itimerspec wanted = *value;
    (void)gs_controlled();
    if (old)
        *old = gs_timer_read(&own->timer);
    own->overruns = 0;
    gs_timer_write(&own->timer, own->clock, flags & TIMER_ABSTIME, &wanted);
    if (own->event.sigev_notify == SIGEV_NONE)
        gs_timer_mute(&own->timer, true);
    return 0;
}

GS_EXPORT int timer_getoverrun(timer_t id) {
    struct posix_timer *own = ours(id);
    if (!own)
        return REAL_TIMER(timer_getoverrun)(id);
    return (int)gs_libc_result(!exists(own)              ? -EINVAL
                               : own->overruns < INT_MAX ? (long)own->overruns
                                                         : INT_MAX);
}

GS_EXPORT int timer_delete(timer_t id) {
    struct posix_timer *own = ours(id);
    if (!own)
        return REAL_TIMER(timer_delete)(id);
    if (!exists(own))
        return (int)gs_libc_result(-EINVAL);
    (void)gs_controlled();
    gs_timer_set(&own->timer, 0, 0);
    delete_kernel_timer(own);
    own->deleted = true;
    own->used = own->event.sigev_notify == SIGEV_THREAD; /* until its helper has gone */
    own->news++;
    gs_wake(&own->news, 1);
    return 0;
}

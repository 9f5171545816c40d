/* The start and end of threads.
 *
 * A thread is not over when its function returns: its thread-local and key destructors still run the
 * program's code. So it gives up its turn for good only in the last round of key destructors. */
#include "runtime/intercept/intercept.h"
#include "runtime/sched/decide.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>

/* A thread with less than ample stack gets more, for our wrappers, our thread-local storage and a capture. */
#define AMPLE_STACK (1 << 20)
#define OUR_STACK (64 << 10)

static pthread_key_t exit_key;

static void on_exit_round(void *data) {
    struct gs_thread *self = data;
    if (self != gs_self)
        return;
    if (++self->exit_rounds < PTHREAD_DESTRUCTOR_ITERATIONS) {
        pthread_setspecific(exit_key, self);
    } else if (gs_controlled()) {
        gs_point(self, GS_EV_EXIT, self, NULL);
        gs_sched_end_thread(self);
    } else {
        gs_syscall(SYS_sigaltstack, &(stack_t){.ss_flags = SS_DISABLE});
        gs_self = NULL;
        gs_thread_free(self);
    }
}

/* Called by the first thread that starts another, which until then cannot have ended by itself. */
static void watch_exits(struct gs_thread *first) {
    static bool watching;
    if (!watching && pthread_key_create(&exit_key, on_exit_round) == 0)
        pthread_setspecific(exit_key, first);
    watching = true;
}

static void *gs_thread_main(void *data) {
    struct gs_thread *self = data;
    gs_thread_adopt(self);
    gs_mode->start(self);
    self = gs_self;
    pthread_setspecific(exit_key, self);
    gs_set_busy(self, false);
    if (gs_controlled())
        gs_point(self, GS_EV_START, NULL, self->start);
    return self->start(self->argument);
}

/* Returns whether the attributes name processors. With none named, glibc answers with all that there could
 * be. */
static bool has_affinity(const pthread_attr_t *attributes, cpu_set_t *set) {
    return pthread_attr_getaffinity_np(attributes, sizeof *set, set) == 0 && CPU_COUNT(set) < CPU_SETSIZE;
}

/* Fills `copy` with all attributes but the affinity, which names virtual processors. */
static void copy_without_affinity(const pthread_attr_t *attributes, pthread_attr_t *copy) {
    struct sched_param parameters;
    sigset_t mask;
    size_t size;
    void *stack;
    int value;
    pthread_attr_init(copy);
    pthread_attr_getdetachstate(attributes, &value);
    pthread_attr_setdetachstate(copy, value);
    pthread_attr_getguardsize(attributes, &size);
    pthread_attr_setguardsize(copy, size);
    pthread_attr_getstack(attributes, &stack, &size);
    if ((uintptr_t)stack + size)
        pthread_attr_setstack(copy, stack, size);
    else if (size)
        pthread_attr_setstacksize(copy, size);
    pthread_attr_getinheritsched(attributes, &value);
    if (value == PTHREAD_EXPLICIT_SCHED) {
        pthread_attr_setinheritsched(copy, value);
        pthread_attr_getschedpolicy(attributes, &value);
        pthread_attr_setschedpolicy(copy, value);
        pthread_attr_getschedparam(attributes, &parameters);
        pthread_attr_setschedparam(copy, &parameters);
    }
    if (pthread_attr_getsigmask_np && pthread_attr_getsigmask_np(attributes, &mask) == 0)
        pthread_attr_setsigmask_np(copy, &mask);
}

/* glibc keeps the top of a stack that the program provides, which is 0 if it provides none. */
static void make_room_on_stack(pthread_attr_t *attributes) {
    size_t size;
    void *stack;
    pthread_attr_getstack(attributes, &stack, &size);
    if (size && size < AMPLE_STACK && (uintptr_t)stack + size == 0)
        pthread_attr_setstacksize(attributes, size + OUR_STACK);
}

static int start_thread(pthread_t *handle, const pthread_attr_t *attributes, struct gs_thread *child) {
    child->barred_cpus = gs_self->barred_cpus;
    if (!attributes)
        return GS_REAL(pthread_create)(handle, NULL, gs_thread_main, child);
    cpu_set_t affinity;
    pthread_attr_t copy = *attributes; /* It shares what the original points to, and is not destroyed. */
    bool is_rebuilt = gs_takes_turns() && has_affinity(attributes, &affinity);
    if (is_rebuilt && gs_set_affinity(&child->barred_cpus, sizeof affinity, &affinity) != 0)
        return EINVAL;
    if (is_rebuilt)
        copy_without_affinity(attributes, &copy);
    make_room_on_stack(&copy);
    int error = GS_REAL(pthread_create)(handle, &copy, gs_thread_main, child);
    if (is_rebuilt)
        pthread_attr_destroy(&copy);
    return error;
}

GS_EXPORT int pthread_create(pthread_t *handle, const pthread_attr_t *attributes, void *(*start)(void *),
                             void *argument) {
    if (gs_known())
        gs_intercept_hooks.spawns();
    struct gs_thread *self = gs_known(), *child = NULL;
    if (self) {
        char step[16];
        (void)gs_controlled();
        watch_exits(self);
        snprintf(step, sizeof step, ".%u", ++self->children);
        if (!(child = gs_thread_new(self->path, step)))
            gs_warn(GS_WARN_UNCONTROLLED, "threads past %d at a time run uncontrolled", GS_MAX_THREADS);
    }
    if (!child)
        return GS_REAL(pthread_create)(handle, attributes, start, argument);

    child->start = start;
    child->argument = argument;
    child->busy = true;
    gs_log_thread(child, start, self->child_name ? self->child_name : "");
    int result = start_thread(handle, attributes, child);
    if (result) {
        gs_thread_free(child);
        return result;
    }
    gs.channel->tally.threads++;
    if (gs_controlled()) {
        child->handle = *handle;
        GS_TELL_OBSERVER(mark, GS_ACCESS_WAKE, NULL, child->id);
        gs_decide_new_thread(child);
        gs_make_runnable(child);
        gs_point(self, GS_EV_SPAWN, child, GS_CALLER);
    }
    return 0;
}

/* Returns false if the thread is still there at the deadline. */
static bool await_end(struct gs_thread *self, pthread_t handle, uint64_t deadline, const void *caller) {
    struct gs_thread *target = gs_thread_by_handle(handle);
    gs_point(self, GS_EV_JOIN, target, caller);
    for (pthread_testcancel(); (target = gs_thread_by_handle(handle)) && target != self; pthread_testcancel())
        if (gs_block(self, &(struct gs_wait){.kind = GS_WAIT_JOIN, .object = target, .deadline = deadline}) ==
            GS_TIMED_OUT)
            return false;
    return true;
}

GS_EXPORT int pthread_join(pthread_t handle, void **result) {
    struct gs_thread *self = gs_controlled();
    if (self)
        await_end(self, handle, GS_FOREVER, GS_CALLER);
    return GS_REAL(pthread_join)(handle, result);
}

GS_EXPORT int pthread_tryjoin_np(pthread_t handle, void **result) {
    struct gs_thread *self = gs_controlled();
    if (self)
        gs_point(self, GS_EV_JOIN, gs_thread_by_handle(handle), GS_CALLER);
    return GS_REAL(pthread_tryjoin_np)(handle, result);
}

static int old_clockjoin(pthread_t handle, void **result, clockid_t clock, const struct timespec *time) {
    return GS_REAL(pthread_timedjoin_np)(handle, result, GS_ON_CLOCK(CLOCK_REALTIME, clock, time));
}

GS_EXPORT int pthread_clockjoin_np(pthread_t handle, void **result, clockid_t clock,
                                   const struct timespec *time) {
    struct gs_thread *self = gs_controlled();
    if (!self || !gs_timespec_valid(time) || !gs_is_wait_clock(clock))
        return GS_REAL_OR(pthread_clockjoin_np, old_clockjoin)(handle, result, clock, time);
    return await_end(self, handle, gs_deadline_at(clock, time), GS_CALLER)
               ? GS_REAL(pthread_join)(handle, result)
               : ETIMEDOUT;
}

GS_EXPORT int pthread_timedjoin_np(pthread_t handle, void **result, const struct timespec *time) {
    return pthread_clockjoin_np(handle, result, CLOCK_REALTIME, time);
}

GS_EXPORT int pthread_setname_np(pthread_t handle, const char *name) {
    struct gs_thread *target = gs_controlled() ? gs_thread_by_handle(handle) : NULL;
    if (target && target->dormant)
        gs_sched_hooks.revive(target);
    if (target)
        gs_log_thread(target, NULL, name);
    return GS_REAL(pthread_setname_np)(handle, name);
}

GS_EXPORT int sched_yield(void) {
    struct gs_thread *self = gs_controlled();
    if (self)
        gs_point(self, GS_EV_YIELD, NULL, GS_CALLER);
    return self && !gs.is_child && !gs.spawned ? 0 : GS_REAL(sched_yield)();
}

GS_EXPORT void gilstress_point(void) {
    struct gs_thread *self = gs_controlled();
    if (self)
        gs_point(self, GS_EV_EDGE, NULL, GS_CALLER);
}

GS_EXPORT void gilstress_name_thread(const char *name) {
    if (gs_known())
        gs_log_thread(gs_self, NULL, name);
}

/* Cancelling threads. A blocked thread is woken, and its wrapper then acts on the request. */
#include "runtime/intercept/intercept.h"

static void pass_wake_up_on(const void *const *object) {
    if (*object)
        gs_wake(*object, 1);
}

void gs_test_cancel_after_wait(const void *object) {
    __attribute__((cleanup(pass_wake_up_on))) const void *if_cancelled = object;
    gs_run_deferred(gs_self);
    pthread_testcancel();
    if_cancelled = NULL; /* NOLINT(clang-analyzer-deadcode.DeadStores): the clean-up reads it */
}

static void cancel_self(struct gs_thread *self) {
    self->deferred = NULL;
    self->nudged = NULL; /* It may be in the nudge's handler, and will not return from that. */
    GS_REAL(pthread_cancel)(self->handle);
}

GS_EXPORT int pthread_cancel(pthread_t handle) {
    struct gs_thread *self = gs_controlled();
    if (self)
        gs_point(self, GS_EV_NOTIFY, gs_thread_by_handle(handle), GS_CALLER);
    struct gs_thread *target = self ? gs_thread_by_handle(handle) : NULL;
    if (target && target->dormant)
        gs_sched_hooks.revive(target);
    /* An asynchronous request would unwind a parked thread at once, while another has the turn. */
    int result = 0;
    if (target && target->cancels_at_once && target != self && (target->state != GS_LOOSE || target->parked))
        target->deferred = cancel_self;
    else
        result = GS_REAL(pthread_cancel)(handle);
    if (target && target->state == GS_BLOCKED && target->wait->kind != GS_WAIT_STALL)
        gs_end_wait(target, GS_WOKEN);
    return result;
}

GS_EXPORT int pthread_setcanceltype(int type, int *old) {
    if (gs_known() && (type == PTHREAD_CANCEL_ASYNCHRONOUS || type == PTHREAD_CANCEL_DEFERRED))
        gs_self->cancels_at_once = type == PTHREAD_CANCEL_ASYNCHRONOUS;
    return GS_REAL(pthread_setcanceltype)(type, old);
}

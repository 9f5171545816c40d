/* Waiting for signals. */
#include "runtime/intercept/intercept.h"

#include <errno.h>
#include <unistd.h>

static void await_handler(struct gs_thread *self, const void *caller) {
    gs_point(self, GS_EV_WAIT, NULL, caller);
    do
        pthread_testcancel();
    while (gs_block(self, &(struct gs_wait){.kind = GS_WAIT_SIGNAL, .interruptible = true}) == GS_WOKEN);
}

GS_EXPORT int pause(void) {
    struct gs_thread *self = gs_controlled();
    if (!self)
        return GS_REAL(pause)();
    self->signalled = GS_NOT_SIGNALLED;
    await_handler(self, GS_CALLER);
    errno = EINTR;
    return -1;
}

GS_EXPORT int sigsuspend(const sigset_t *mask) {
    struct gs_thread *self = gs_controlled();
    if (!self)
        return GS_REAL(sigsuspend)(mask);
    sigset_t old;
    self->signalled = GS_NOT_SIGNALLED;
    pthread_sigmask(SIG_SETMASK, mask, &old);
    await_handler(self, GS_CALLER);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    errno = EINTR;
    return -1;
}

/* Only the thread itself can ask which signals are pending for it, so another reads /proc. */
static bool is_pending(const struct gs_wait *wait) {
    const struct gs_thread *thread = wait->data;
    uint64_t pending = gs_thread_signal_set(thread, "SigPnd:") | gs_thread_signal_set(thread, "ShdPnd:");
    return pending & (uint64_t)wait->detail[0];
}

GS_EXPORT int sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *timeout) {
    struct gs_thread *self = gs_controlled();
    if (!self || !gs_length_valid(timeout))
        return GS_REAL(sigtimedwait)(set, info, timeout);
    struct gs_wait wait = {.kind = GS_WAIT_SIGNAL,
                           .deadline = gs_deadline_after(timeout),
                           .interruptible = true,
                           .is_over = is_pending,
                           .detail = {(long)set->__val[0]},
                           .data = self};
    gs_interruptible_point(self, GS_EV_WAIT, NULL, GS_CALLER);
    for (enum gs_woke woke = GS_WOKEN;; woke = gs_block(self, &wait)) {
        int result = GS_REAL(sigtimedwait)(set, info, &(struct timespec){0});
        if (result < 0 && errno == EAGAIN && woke == GS_INTERRUPTED)
            errno = EINTR;
        if (result >= 0 || errno != EAGAIN || woke != GS_WOKEN)
            return result;
    }
}

GS_EXPORT int sigwaitinfo(const sigset_t *set, siginfo_t *info) {
    return sigtimedwait(set, info, NULL);
}

GS_EXPORT int sigwait(const sigset_t *set, int *signal) {
    int result;
    while ((result = sigtimedwait(set, NULL, NULL)) < 0 && errno == EINTR)
        continue;
    if (result >= 0)
        *signal = result;
    return result < 0 ? errno : 0;
}

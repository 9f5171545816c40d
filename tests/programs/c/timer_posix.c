// expect: clean
// exact: yes
// POSIX timers run on the program's clock, however they notify, and also if they are older than the snapshot.
#include "check.h"
#include <signal.h>
#include <sys/signalfd.h>

#define VALUE 7

static sem_t rang;

static void post(UNUSED int signal) {
    OK(sem_post(&rang));
}

static void post_from_thread(union sigval value) {
    CHECK(value.sival_int == VALUE);
    OK(sem_post(&rang));
}

static timer_t make(clockid_t clock, int notify, int signal) {
    struct sigevent event = {.sigev_notify = notify, .sigev_signo = signal, .sigev_value.sival_int = VALUE};
    if (notify == SIGEV_THREAD)
        event.sigev_notify_function = post_from_thread;
    timer_t timer;
    OK(timer_create(clock, &event, &timer));
    return timer;
}

static void set(timer_t timer, int flags, struct timespec first, int64_t interval) {
    OK(timer_settime(timer, flags, &(struct itimerspec){to_timespec(interval), first}, NULL));
}

static void await_post_in_an_hour(timer_t timer) {
    struct timespec due = after(CLOCK_MONOTONIC, HOUR);
    set(timer, 0, to_timespec(HOUR), 0);
    while (sem_wait(&rang) != 0)
        CHECK(errno == EINTR);
    CHECK(reached(CLOCK_MONOTONIC, due));
    OK(timer_delete(timer));
}

int main(void) {
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGRTMIN);
    OK(sigprocmask(SIG_BLOCK, &blocked, NULL));
    OK(sem_init(&rang, 0, 0));
    signal(SIGUSR1, post);
    timer_t timer = make(CLOCK_REALTIME, SIGEV_SIGNAL, SIGRTMIN);
    await_post_in_an_hour(make(CLOCK_MONOTONIC, SIGEV_THREAD, 0));
    await_post_in_an_hour(make(CLOCK_BOOTTIME, SIGEV_SIGNAL, SIGUSR1));

    struct timespec due = after(CLOCK_REALTIME, HOUR);
    struct signalfd_siginfo read_info;
    set(timer, TIMER_ABSTIME, due, 0);
    CHECK(read(signalfd(-1, &blocked, 0), &read_info, sizeof read_info) == sizeof read_info);
    CHECK(reached(CLOCK_REALTIME, due) && read_info.ssi_int == VALUE);

    // Five expiries make one signal and four overruns.
    siginfo_t info;
    set(timer, 0, to_timespec(HOUR), HOUR);
    sleep(5 * 3600 + 1800);
    CHECK(sigwaitinfo(&blocked, &info) == SIGRTMIN && info.si_code == SI_TIMER);
    CHECK(timer_getoverrun(timer) == 4);
    CHECK(sigtimedwait(&blocked, &info, &(struct timespec){0}) == -1);
    OK(timer_delete(timer));

    struct itimerspec left;
    timer = make(CLOCK_MONOTONIC, SIGEV_NONE, 0);
    set(timer, 0, to_timespec(HOUR), 0);
    sleep(1000);
    OK(timer_gettime(timer, &left));
    CHECK(left.it_value.tv_sec > 2500 && left.it_value.tv_sec < 2600);
}

// expect: clean
// exact: yes
// A timer descriptor runs on the program's clock, and counts its expiries.
#include "check.h"
#include <poll.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

static bool has_expired(int timer) {
    return poll(&(struct pollfd){timer, POLLIN, 0}, 1, 0) == 1;
}

static uint64_t take_count(int timer) {
    uint64_t count;
    CHECK(read(timer, &count, sizeof count) == sizeof count);
    return count;
}

static void *use_timer(UNUSED void *argument) {
    int timer = timerfd_create(CLOCK_REALTIME, 0);
    struct itimerspec hourly = {to_timespec(HOUR), to_timespec(HOUR)}, old;
    OK(timerfd_settime(timer, 0, &hourly, NULL));
    sleep(1800);
    CHECK(!has_expired(timer));
    sleep(3 * 3600);
    CHECK(has_expired(timer) && take_count(timer) == 3 && !has_expired(timer));

    int copy = dup(timer), epoll = epoll_create1(0);
    OK(close(timer));
    CHECK(take_count(copy) == 1);
    struct itimerspec once = {.it_value = after(CLOCK_REALTIME, HOUR)};
    OK(timerfd_settime(copy, TFD_TIMER_ABSTIME, &once, &old));
    CHECK(old.it_interval.tv_sec == 3600 && old.it_value.tv_sec > 3500);
    OK(epoll_ctl(epoll, EPOLL_CTL_ADD, copy, &(struct epoll_event){.events = EPOLLIN}));
    CHECK(epoll_wait(epoll, &(struct epoll_event){0}, 1, -1) == 1 && reached(CLOCK_REALTIME, once.it_value));
    OK(timerfd_gettime(copy, &old));
    CHECK(!old.it_value.tv_sec && !old.it_value.tv_nsec && !old.it_interval.tv_sec);
    return NULL;
}

int main(void) {
    run_threads(2, use_timer);
}

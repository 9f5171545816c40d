// expect: clean
// Each way to sleep takes virtual time, and sleepers wake in the order of their deadlines.
#include "check.h"
#include <poll.h>
#include <sys/select.h>

static atomic_int awake;

static void *doze(void *index) {
    int hours = 1 + (int)(intptr_t)index;
    struct timespec duration = to_timespec(hours * HOUR), deadline = after(CLOCK_MONOTONIC, hours * HOUR);
    if (hours == 1)
        OK(sleep(3600));
    else if (hours == 2)
        OK(nanosleep(&duration, NULL));
    else if (hours == 3)
        OK(clock_nanosleep(CLOCK_REALTIME, 0, &duration, NULL));
    else if (hours == 4)
        OK(clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL));
    else if (hours == 5)
        OK(poll(NULL, 0, hours * HOUR / MILLISECOND));
    else
        OK(select(0, NULL, NULL, NULL, &(struct timeval){.tv_sec = duration.tv_sec}));
    CHECK(reached(CLOCK_MONOTONIC, deadline));
    CHECK(++awake == hours);
    return NULL;
}

int main(void) {
    run_threads(6, doze);
}

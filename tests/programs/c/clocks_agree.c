// expect: clean
// exact: yes
// Every way to read a clock sees the same time pass, and a sleep uses no processor time.
#include "check.h"
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/times.h>

enum { WALL_WAYS = 5, WAYS = 8 };

static void read_seconds(int64_t *seconds) {
    struct timeval wall;
    struct timespec raw;
    struct rusage usage;
    struct tms spent;
    clockid_t own;
    OK(gettimeofday(&wall, &(struct timezone){0}));
    seconds[0] = wall.tv_sec;
    OK(syscall(SYS_gettimeofday, &wall, NULL));
    seconds[1] = wall.tv_sec;
    OK(syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &raw));
    seconds[2] = raw.tv_sec;
    seconds[3] = times(&spent) / sysconf(_SC_CLK_TCK);
    seconds[4] = now(CLOCK_BOOTTIME) / SECOND;
    seconds[5] = spent.tms_utime / sysconf(_SC_CLK_TCK);
    OK(getrusage(RUSAGE_THREAD, &usage));
    seconds[6] = usage.ru_utime.tv_sec;
    OK(pthread_getcpuclockid(pthread_self(), &own));
    seconds[7] = now(own) / SECOND;
}

static void *sleep_three_hours(UNUSED void *argument) {
    int64_t before[WAYS], later[WAYS];
    read_seconds(before);
    OK(syscall(SYS_nanosleep, &(struct timespec){3600, 0}, NULL));
    struct timespec due = after(CLOCK_BOOTTIME, HOUR);
    OK(clock_nanosleep(CLOCK_BOOTTIME, TIMER_ABSTIME, &due, NULL));
    due = after(CLOCK_TAI, HOUR);
    OK(syscall(SYS_clock_nanosleep, CLOCK_TAI, TIMER_ABSTIME, &due, NULL));
    read_seconds(later);
    for (int way = 0; way < WAYS; way++)
        CHECK(llabs(later[way] - before[way] - (way < WALL_WAYS ? 3 * 3600 : 0)) <= 1);
    CHECK(clock_nanosleep(CLOCK_THREAD_CPUTIME_ID, 0, &due, NULL) == EINVAL);
    CHECK(clock_nanosleep(CLOCK_MONOTONIC_RAW, 0, &due, NULL) == ENOTSUP);
    return NULL;
}

int main(void) {
    run_threads(2, sleep_three_hours);
}

/* What the machine allows us: the limits that `ulimit` sets, and a cgroup's quota of processor time. */
#ifndef GS_COMMON_LIMITS_H
#define GS_COMMON_LIMITS_H

#include <stdint.h>

/* The soft limit on one of the RLIMIT_ resources; UINT64_MAX if there is none. */
uint64_t soft_limit(int resource);

/* Names the limits in force that can cause this errno, as in " (ulimit -n is 20)"; empty if there are none.
 * It allocates nothing and keeps errno, so it also serves when memory has run out. */
struct limit_remark {
    char text[128];
};
struct limit_remark limits_behind(int error);

/* cgroup.c: how many processors the tightest quota on our cgroups and their ancestors keeps busy, rounded up;
 * UINT_MAX if there is no quota. `process` is a folder like /proc/self. */
unsigned processors_in_quota(const char *process);

#endif

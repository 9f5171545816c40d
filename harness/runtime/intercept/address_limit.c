/* A limit on address space that the program sets is meant for the program. So we widen it by what the
 * runtime has mapped, and show the program the limit that it asked for.
 *
 * A limit outlives exec, so the channel remembers which values are widened ones. */
#include "runtime/intercept/intercept.h"

#include <errno.h>
#include <sys/resource.h>

/* Beside the channel and translated code, this covers our code and tables, and the buffers that we map for a
 * moment. */
#define OTHER_MAPPINGS (32u << 20)
#define WIDENING (sizeof(struct gs_channel) + GS_CACHE_ADDRESS_SPACE + OTHER_MAPPINGS)

static rlim_t as_asked(rlim_t limit) {
    for (size_t i = 0; i < GS_MAX_WIDENED_LIMITS; i++)
        if (limit && gs.channel->widened_limits[i] == limit)
            return limit - WIDENING;
    return limit;
}

/* Only a privileged process can raise its hard limit, so a limit too near to that stays as it is. */
static rlim_t widened(rlim_t limit, rlim_t hard_limit) {
    if (limit >= RLIM_INFINITY - WIDENING || (limit <= as_asked(hard_limit) && limit + WIDENING > hard_limit))
        return limit;
    if (as_asked(limit + WIDENING) != limit)
        gs.channel->widened_limits[gs.channel->widened_count++ % GS_MAX_WIDENED_LIMITS] = limit + WIDENING;
    return limit + WIDENING;
}

static int exchange(pid_t pid, int resource, const void *wanted, void *previous) {
    struct rlimit current, given;
    bool ours = resource == RLIMIT_AS && gs_self && (pid == 0 || pid == gs_syscall(SYS_getpid));
    if (ours && wanted && gs_syscall(SYS_prlimit64, 0, resource, NULL, &current) == 0) {
        const struct rlimit *asked = wanted;
        given.rlim_cur = widened(asked->rlim_cur, current.rlim_max);
        given.rlim_max = widened(asked->rlim_max, current.rlim_max);
        /* If the hard limit had no room to be widened, the soft one must not pass it. */
        if (given.rlim_max == asked->rlim_max && given.rlim_cur > given.rlim_max)
            given.rlim_cur = asked->rlim_cur;
        wanted = &given;
    }
    long result = gs_syscall(SYS_prlimit64, pid, resource, wanted, previous);
    if (result < 0) {
        errno = (int)-result;
        return -1;
    }
    struct rlimit *shown = previous;
    if (resource == RLIMIT_AS && gs.channel && shown)
        *shown = (struct rlimit){as_asked(shown->rlim_cur), as_asked(shown->rlim_max)};
    return 0;
}

GS_EXPORT int getrlimit(__rlimit_resource_t resource, struct rlimit *limit) {
    return exchange(0, resource, NULL, limit);
}

GS_EXPORT int getrlimit64(__rlimit_resource_t resource, struct rlimit64 *limit) {
    return exchange(0, resource, NULL, limit);
}

GS_EXPORT int setrlimit(__rlimit_resource_t resource, const struct rlimit *limit) {
    return exchange(0, resource, limit, NULL);
}

GS_EXPORT int setrlimit64(__rlimit_resource_t resource, const struct rlimit64 *limit) {
    return exchange(0, resource, limit, NULL);
}

GS_EXPORT int prlimit(pid_t pid, enum __rlimit_resource resource, const struct rlimit *limit,
                      struct rlimit *previous) {
    return exchange(pid, resource, limit, previous);
}

GS_EXPORT int prlimit64(pid_t pid, enum __rlimit_resource resource, const struct rlimit64 *limit,
                        struct rlimit64 *previous) {
    return exchange(pid, resource, limit, previous);
}

/* The number of processors belongs to the schedule, since pools take their size from it. A controlled
 * process really stays on one, where handing the turn over costs least. */
#include "runtime/intercept/intercept.h"

#include <sched.h>
#include <sys/sysinfo.h>
#include <unistd.h>

static bool is_virtual(void) {
    return gs_self && !gs.settings.chaos;
}

static int fill(size_t size, cpu_set_t *set) {
    CPU_ZERO_S(size, set);
    for (uint32_t cpu = 0; cpu < gs.settings.cpus; cpu++)
        CPU_SET_S(cpu, size, set);
    return 0;
}

GS_EXPORT long sysconf(int name) {
    bool counts_processors = name == _SC_NPROCESSORS_ONLN || name == _SC_NPROCESSORS_CONF;
    return counts_processors && is_virtual() ? gs.settings.cpus : GS_REAL(sysconf)(name);
}

GS_EXPORT int get_nprocs(void) {
    return is_virtual() ? (int)gs.settings.cpus : GS_REAL(get_nprocs)();
}

GS_EXPORT int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *set) {
    return is_virtual() ? fill(size, set) : GS_REAL_VERSION(sched_getaffinity, "GLIBC_2.3.4")(pid, size, set);
}

GS_EXPORT int sched_setaffinity(pid_t pid, size_t size, const cpu_set_t *set) {
    return is_virtual() ? 0 : GS_REAL_VERSION(sched_setaffinity, "GLIBC_2.3.4")(pid, size, set);
}

GS_EXPORT int pthread_getaffinity_np(pthread_t thread, size_t size, cpu_set_t *set) {
    return is_virtual() ? fill(size, set)
                        : GS_REAL_VERSION(pthread_getaffinity_np, "GLIBC_2.3.4")(thread, size, set);
}

GS_EXPORT int pthread_setaffinity_np(pthread_t thread, size_t size, const cpu_set_t *set) {
    return is_virtual() ? 0 : GS_REAL_VERSION(pthread_setaffinity_np, "GLIBC_2.3.4")(thread, size, set);
}

GS_EXPORT int sched_getcpu(void) {
    return is_virtual() ? 0 : GS_REAL(sched_getcpu)();
}

/* The number of processors belongs to the schedule, since pools take their size from it. A controlled
 * process really stays on one, where handing the turn over costs least. So the affinity that the program
 * sets is only remembered, and the scheduling policy that the reaper has set is hidden. */
#include "runtime/intercept/intercept.h"

#include <errno.h>
#include <sched.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#define MAX_STRANGERS 64 /* other processes whose affinity is remembered; the oldest is then forgotten */

static struct {
    pid_t pid;
    cpu_set_t barred;
} foreign_threads[MAX_STRANGERS];
static size_t strangers_seen;
static bool chose_batch_policy;

static bool is_virtual(void) {
    return gs_takes_turns();
}

/* The processors that a thread or process may not use; NULL if there is no such process. */
static cpu_set_t *barred_for(pid_t pid) {
    (void)gs_controlled();
    struct gs_thread *thread = pid ? gs_thread_by_tid(pid) : gs_self;
    if (thread)
        return &thread->barred_cpus;
    if (pid < 0 || gs_syscall(SYS_sched_getscheduler, pid) == -ESRCH)
        return NULL;
    for (size_t i = 0; i < MAX_STRANGERS; i++)
        if (foreign_threads[i].pid == pid)
            return &foreign_threads[i].barred;
    size_t oldest = strangers_seen++ % MAX_STRANGERS;
    foreign_threads[oldest].pid = pid;
    foreign_threads[oldest].barred =
        gs_self->barred_cpus; /* it is most likely a child, which has inherited them */
    return &foreign_threads[oldest].barred;
}

static cpu_set_t *barred_for_handle(pthread_t handle) {
    (void)gs_controlled();
    struct gs_thread *thread = gs_thread_by_handle(handle);
    return thread ? &thread->barred_cpus : &gs_self->barred_cpus;
}

/* These two return an error number. */
static int get_affinity(const cpu_set_t *barred, size_t size, cpu_set_t *set) {
    if (size * __CHAR_BIT__ < gs.settings.cpus || size % sizeof(__cpu_mask))
        return EINVAL;
    if (!barred || !set)
        return barred ? EFAULT : ESRCH;
    CPU_ZERO_S(size, set);
    for (uint32_t cpu = 0; cpu < gs.settings.cpus; cpu++)
        if (!CPU_ISSET(cpu, barred))
            CPU_SET_S(cpu, size, set);
    return 0;
}

int gs_set_affinity(cpu_set_t *barred, size_t size, const cpu_set_t *set) {
    if (!barred || !set)
        return barred ? EFAULT : ESRCH;
    cpu_set_t others;
    CPU_ZERO(&others);
    for (uint32_t cpu = 0; cpu < gs.settings.cpus; cpu++)
        if (!CPU_ISSET_S(cpu, size, set))
            CPU_SET(cpu, &others);
    if ((uint32_t)CPU_COUNT(&others) == gs.settings.cpus)
        return EINVAL;
    *barred = others;
    return 0;
}

GS_EXPORT long sysconf(int name) {
    bool counts_processors = name == _SC_NPROCESSORS_ONLN || name == _SC_NPROCESSORS_CONF;
    return counts_processors && is_virtual() ? gs.settings.cpus : GS_REAL(sysconf)(name);
}

GS_EXPORT int get_nprocs(void) {
    return is_virtual() ? (int)gs.settings.cpus : GS_REAL(get_nprocs)();
}

GS_EXPORT int get_nprocs_conf(void) {
    return is_virtual() ? (int)gs.settings.cpus : GS_REAL(get_nprocs_conf)();
}

GS_EXPORT int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *set) {
    return is_virtual() ? (int)gs_libc_result(-get_affinity(barred_for(pid), size, set))
                        : GS_REAL_VERSION(sched_getaffinity, "GLIBC_2.3.4")(pid, size, set);
}

GS_EXPORT int sched_setaffinity(pid_t pid, size_t size, const cpu_set_t *set) {
    return is_virtual() ? (int)gs_libc_result(-gs_set_affinity(barred_for(pid), size, set))
                        : GS_REAL_VERSION(sched_setaffinity, "GLIBC_2.3.4")(pid, size, set);
}

GS_EXPORT int pthread_getaffinity_np(pthread_t thread, size_t size, cpu_set_t *set) {
    return is_virtual() ? get_affinity(barred_for_handle(thread), size, set)
                        : GS_REAL_VERSION(pthread_getaffinity_np, "GLIBC_2.3.4")(thread, size, set);
}

GS_EXPORT int pthread_setaffinity_np(pthread_t thread, size_t size, const cpu_set_t *set) {
    return is_virtual() ? gs_set_affinity(barred_for_handle(thread), size, set)
                        : GS_REAL_VERSION(pthread_setaffinity_np, "GLIBC_2.3.4")(thread, size, set);
}

/* A thread is always on the first processor that it may use. */
GS_EXPORT int sched_getcpu(void) {
    if (!is_virtual())
        return GS_REAL(sched_getcpu)();
    int cpu = 0;
    while (CPU_ISSET(cpu, &gs_self->barred_cpus))
        cpu++;
    return cpu;
}

static int getcpu_of_kernel(unsigned *cpu, unsigned *node) {
    return (int)gs_libc_result(gs_syscall(SYS_getcpu, cpu, node));
}

GS_EXPORT int getcpu(unsigned *cpu, unsigned *node) {
    int result = GS_REAL_OR(getcpu, getcpu_of_kernel)(cpu, node);
    if (result == 0 && cpu && is_virtual())
        *cpu = sched_getcpu();
    return result;
}

/* Children that are not under control inherit the reaper's policy too. */
static int policy_to_show(int policy) {
    bool is_reapers = policy == SCHED_BATCH && gs.channel && !chose_batch_policy;
    return is_reapers ? SCHED_OTHER : policy;
}

GS_EXPORT int sched_getscheduler(pid_t pid) {
    return policy_to_show(GS_REAL(sched_getscheduler)(pid));
}

GS_EXPORT int sched_setscheduler(pid_t pid, int policy, const struct sched_param *parameters) {
    int result = GS_REAL(sched_setscheduler)(pid, policy, parameters);
    chose_batch_policy |= result == 0 && policy == SCHED_BATCH;
    return result;
}

GS_EXPORT int pthread_getschedparam(pthread_t thread, int *policy, struct sched_param *parameters) {
    int error = GS_REAL(pthread_getschedparam)(thread, policy, parameters);
    if (!error)
        *policy = policy_to_show(*policy);
    return error;
}

GS_EXPORT int pthread_setschedparam(pthread_t thread, int policy, const struct sched_param *parameters) {
    int error = GS_REAL(pthread_setschedparam)(thread, policy, parameters);
    chose_batch_policy |= !error && policy == SCHED_BATCH;
    return error;
}

// expect: clean
// exact: yes
// options: --cpus 100
// A thread has an affinity of its own, which it inherits or is given, among all the processors that it sees.
#include "check.h"

static void *check_is_only_on(void *cpu) {
    cpu_set_t set;
    OK(pthread_getaffinity_np(pthread_self(), sizeof set, &set));
    CHECK(CPU_COUNT(&set) == 1 && CPU_ISSET((intptr_t)cpu, &set) && sched_getcpu() == (intptr_t)cpu);
    return NULL;
}

static cpu_set_t only(intptr_t cpu) {
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    return set;
}

int main(void) {
    intptr_t last = sysconf(_SC_NPROCESSORS_ONLN) - 1;
    cpu_set_t set = only(last);
    pthread_attr_t attributes;
    pthread_t thread;
    OK(pthread_attr_init(&attributes));
    OK(pthread_attr_setaffinity_np(&attributes, sizeof set, &set));
    OK(pthread_create(&thread, &attributes, check_is_only_on, (void *)last));
    join(thread);
    OK(sched_getaffinity(0, sizeof set, &set));
    CHECK(CPU_COUNT(&set) == last + 1);

    set = only(last + 1);
    CHECK(sched_setaffinity(0, sizeof set, &set) == -1 && errno == EINVAL);
    set = only(last / 2);
    OK(sched_setaffinity(getpid(), sizeof set, &set));
    join(spawn(check_is_only_on, (void *)(last / 2)));
}

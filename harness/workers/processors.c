/* A worker and its program stay on one processor, since waking a thread on another costs many times more.
 * Supervisors that run side by side share the processors out through names in the abstract socket
 * namespace, which the kernel frees when a process ends. Nothing listens or connects there. */
#include "workers/worker.h"

#include <pthread.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define MOST_SHARERS 16 /* workers on one processor; past this a worker may run on any */

static cpu_set_t allowed;
static int claims[CPU_SETSIZE];
static unsigned claim_count;

__attribute__((constructor)) static void note_allowed(void) {
    sched_getaffinity(0, sizeof allowed, &allowed);
}

unsigned processor_count(void) {
    return CPU_COUNT(&allowed) ? CPU_COUNT(&allowed) : 1;
}

static bool try_to_claim(int processor, unsigned sharers) {
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "gilstress-processor-%d-%u", processor, sharers);
    int claim = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (bind(claim, (struct sockaddr *)&name, sizeof name) == 0)
        return true;
    close(claim);
    return false;
}

static bool is_ours(int processor) {
    for (unsigned i = 0; i < claim_count; i++)
        if (claims[i] == processor)
            return true;
    return false;
}

/* Claims the processor with the fewest claims. The kernel has put this thread on a processor that had room,
 * so the search starts there. */
static int claim_another(void) {
    int start = sched_getcpu() > 0 ? sched_getcpu() : 0;
    for (unsigned sharers = 0; sharers < MOST_SHARERS; sharers++)
        for (int i = 0; i < CPU_SETSIZE; i++) {
            int processor = (start + i) % CPU_SETSIZE;
            if (CPU_ISSET(processor, &allowed) && !is_ours(processor) && try_to_claim(processor, sharers))
                return processor;
        }
    return -1;
}

int claim_processor(unsigned worker_number) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    unsigned index = worker_number % processor_count();
    pthread_mutex_lock(&lock);
    while (claim_count <= index) {
        int processor = claim_another();
        claims[claim_count++] = processor;
    }
    pthread_mutex_unlock(&lock);
    return claims[index];
}

void move_to_processor(int processor) {
    static _Thread_local int current = -2;
    cpu_set_t one;
    CPU_ZERO(&one);
    if (processor >= 0)
        CPU_SET(processor, &one);
    if (processor != current)
        sched_setaffinity(0, sizeof one, processor >= 0 ? &one : &allowed);
    current = processor;
}

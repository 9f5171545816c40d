// expect: clean
// exact: yes
// runs: 20
// A deadline that comes from the program's clock means the same to message queues and inheriting futexes,
// though that clock is by now an hour ahead of the kernel's.
#include "check.h"
#include <fcntl.h>
#include <linux/futex.h>
#include <mqueue.h>
#include <sys/syscall.h>

#define WAIT (5 * MILLISECOND)

static mqd_t queue;
static _Atomic uint32_t owner;

static void *wait_for_both(UNUSED void *argument) {
    char byte;
    struct timespec due = after(CLOCK_REALTIME, WAIT);
    CHECK(syscall(SYS_futex, &owner, FUTEX_LOCK_PI_PRIVATE, 0, &due) == -1 && errno == ETIMEDOUT);
    CHECK(reached(CLOCK_REALTIME, due));
    due = after(CLOCK_REALTIME, WAIT);
    CHECK(mq_timedreceive(queue, &byte, 1, NULL, &due) == -1 && errno == ETIMEDOUT);
    CHECK(reached(CLOCK_REALTIME, due));
    return NULL;
}

static void *send_two(UNUSED void *argument) {
    OK(syscall(SYS_futex, &owner, FUTEX_LOCK_PI_PRIVATE, 0, NULL));
    OK(mq_send(queue, "a", 1, 0));
    OK(mq_send(queue, "b", 1, 0));
    return NULL;
}

int main(void) {
    char name[64], byte;
    snprintf(name, sizeof name, "/gilstress-test-%d", getpid());
    queue =
        mq_open(name, O_RDWR | O_CREAT | O_EXCL, 0600, &(struct mq_attr){.mq_maxmsg = 1, .mq_msgsize = 1});
    OK(mq_unlink(name));
    sleep(3600);
    owner = gettid();
    join(spawn(wait_for_both, NULL));

    pthread_t sender = spawn(send_two, NULL);
    sched_yield();
    OK(syscall(SYS_futex, &owner, FUTEX_UNLOCK_PI_PRIVATE));
    CHECK(mq_receive(queue, &byte, 1, NULL) == 1 && byte == 'a');
    CHECK(mq_receive(queue, &byte, 1, NULL) == 1 && byte == 'b');
    join(sender);
}

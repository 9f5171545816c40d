// expect: clean
// eventfd_read and eventfd_write make their system calls inside libc, past wrappers of read and write.
#include "check.h"
#include <sys/eventfd.h>

static int request, reply;

static void *double_it(UNUSED void *argument) {
    eventfd_t value;
    OK(eventfd_read(request, &value));
    OK(eventfd_write(reply, 2 * value));
    return NULL;
}

int main(void) {
    request = eventfd(0, 0);
    reply = eventfd(0, 0);
    pthread_t server = spawn(double_it, NULL);
    uint64_t value = 21;
    CHECK(write(request, &value, sizeof value) == sizeof value);
    CHECK(read(reply, &value, sizeof value) == sizeof value && value == 42);
    join(server);
}

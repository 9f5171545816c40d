// expect: clean
// One blocking write, larger than the pipe, completes in full while another thread reads.
#include "check.h"
#include <string.h>

static int ends[2];
static char sent[200000], received[sizeof sent + 1];

static void *send_all(UNUSED void *argument) {
    CHECK(write(ends[1], sent, sizeof sent) == sizeof sent);
    OK(close(ends[1]));
    return NULL;
}

int main(void) {
    for (size_t i = 0; i < sizeof sent; i++)
        sent[i] = (char)(i % 127);
    OK(pipe(ends));
    pthread_t sender = spawn(send_all, NULL);
    size_t total = 0;
    ssize_t count;
    while ((count = read(ends[0], received + total, sizeof received - total)) > 0)
        total += count;
    CHECK(count == 0 && total == sizeof sent);
    CHECK(memcmp(sent, received, sizeof sent) == 0);
    join(sender);
}

// expect: clean
// runs: 20
// The loop calls nothing, so it holds no scheduling point.
#include "check.h"

static atomic_bool ready;
static int value;

static void *publish(UNUSED void *argument) {
    value = 42;
    ready = true;
    return NULL;
}

int main(void) {
    pthread_t publisher = spawn(publish, NULL);
    while (!ready)
        continue;
    CHECK(value == 42);
    join(publisher);
}

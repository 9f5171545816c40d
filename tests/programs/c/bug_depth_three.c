// expect: crash
// summary: "ABab"
// Only one of the six orders fails, and it takes three constraints: A before B before a before b.
#include "check.h"
#include <string.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static char order[5];

static void *record(void *letters) {
    for (const char *letter = letters; *letter; letter++) {
        lock(&mutex);
        order[strlen(order)] = *letter;
        unlock(&mutex);
    }
    return NULL;
}

int main(void) {
    pthread_t first = spawn(record, "Aa"), second = spawn(record, "Bb");
    join(first);
    join(second);
    CHECK(strcmp(order, "ABab") != 0);
}

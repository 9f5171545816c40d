// expect: use-after-free
// summary: a condition variable
// The waiter frees the request as soon as it sees the flag, which may be before the worker has signalled.
#include "check.h"

struct request {
    pthread_mutex_t mutex;
    pthread_cond_t condition;
    int done;
};

static void *serve(void *argument) {
    struct request *request = argument;
    OK(pthread_mutex_lock(&request->mutex));
    request->done = 1;
    OK(pthread_mutex_unlock(&request->mutex));
    pthread_cond_signal(&request->condition);
    return NULL;
}

int main(void) {
    struct request *request = calloc(1, sizeof *request);
    CHECK(request);
    pthread_t worker = spawn(serve, request);
    OK(pthread_mutex_lock(&request->mutex));
    while (!request->done)
        OK(pthread_cond_wait(&request->condition, &request->mutex));
    OK(pthread_mutex_unlock(&request->mutex));
    free(request);
    join(worker);
}

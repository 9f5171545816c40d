/* Two threads share a long job in rounds. The program assumes that one of them soon gets well ahead. */
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

#define ROUNDS 200
#define WELL_AHEAD 40

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static _Atomic int rounds[2], got_ahead;

static void *work(void *second) {
    int own = second != NULL;
    while (rounds[own] < ROUNDS) {
        pthread_mutex_lock(&locks[own]);
        got_ahead |= abs(++rounds[own] - rounds[!own]) >= WELL_AHEAD;
        pthread_mutex_unlock(&locks[own]);
    }
    return NULL;
}

int main(void) {
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, work, NULL);
    pthread_create(&threads[1], NULL, work, threads);
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    assert(got_ahead);
    return 0;
}

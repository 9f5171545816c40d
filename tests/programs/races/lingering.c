/* A thread tidies up after it has said that it is done, and the program ends without joining it. With an
 * argument, the program joins it. */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t done, never;
static int *volatile statistics;

static void drop_statistics(void) {
    free(statistics);
    statistics = NULL;
}

static void *work(void *stays) {
    sem_post(&done);
    pthread_mutex_lock(&lock);
    ++*statistics;
    pthread_mutex_unlock(&lock);
    if (stays)
        sem_wait(&never);
    return NULL;
}

int main(int count, char **arguments) {
    pthread_t thread;
    statistics = calloc(1, sizeof *statistics);
    atexit(drop_statistics);
    sem_init(&done, 0, 0);
    sem_init(&never, 0, 0);
    pthread_create(&thread, NULL, work, count > 1 ? NULL : arguments);
    sem_wait(&done);
    return count > 1 ? pthread_join(thread, NULL) : 0;
}

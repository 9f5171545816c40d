/* The bytes that fuzz harnesses are given. A plan is copied about freely, so it holds only a number from
 * here. */
#include "workers/worker.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct stored {
    uint8_t *bytes;
    uint32_t size;
} * store;
static size_t stored_count;

uint32_t data_put(uint32_t number, const struct gs_data *data) {
    pthread_mutex_lock(&lock);
    struct stored *slot = number ? &store[number - 1] : APPEND(store, stored_count);
    free(slot->bytes);
    *slot = (struct stored){duplicate(data->bytes, data->size), data->size};
    number = slot - store + 1;
    pthread_mutex_unlock(&lock);
    return number;
}

void data_get(uint32_t number, struct gs_data *data) {
    pthread_mutex_lock(&lock);
    /* A plan comes back through memory that the program can write. */
    data->size = number && number <= stored_count ? store[number - 1].size : 0;
    if (data->size)
        memcpy(data->bytes, store[number - 1].bytes, data->size);
    pthread_mutex_unlock(&lock);
}

uint32_t data_copy(uint32_t number) {
    if (!number)
        return 0;
    AUTO_FREE struct gs_data *data = allocate(sizeof *data);
    data_get(number, data);
    return data_put(0, data);
}

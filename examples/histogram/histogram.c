// Counts bytes into one table, for all callers. ctypes releases the GIL during each call.
#include <stddef.h>

static long counts[256];

void add(const unsigned char *data, size_t size) {
    for (size_t i = 0; i < size; i++)
        counts[data[i]]++;
}

long count_of(unsigned char byte) {
    return counts[byte];
}

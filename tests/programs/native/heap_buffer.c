// A read whose index the caller chooses, for AddressSanitizer to judge.
#include <stdlib.h>

int read_from_eight_bytes(int index) {
    unsigned char *bytes = calloc(8, 1);
    if (!bytes)
        return -1;
    int value = bytes[index];
    free(bytes);
    return value;
}

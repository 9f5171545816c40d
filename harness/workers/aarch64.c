#include "workers/decoder.h"

const char *decoder_path(void) {
    return "";
}

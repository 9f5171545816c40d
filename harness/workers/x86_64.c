#include "workers/decoder.h"

#include <Zydis/Zydis.h>
#include <dlfcn.h>

/* The runtime loads the decoder by itself, and only when it needs it. We link it so that it is installed and
 * packaged with us, and so that the dynamic loader finds it. */
const char *decoder_path(void) {
    Dl_info found;
    return dladdr((void *)ZydisDecoderInit, &found) && found.dli_fname ? found.dli_fname : "";
}

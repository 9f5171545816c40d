/* The library with which the runtime decodes instructions. One file implements this for each processor. */
#ifndef GS_WORKERS_DECODER_H
#define GS_WORKERS_DECODER_H

/* Its path, or "" if there is none. */
const char *decoder_path(void);

#endif

/* Randomness belongs to the schedule. Each thread draws from a stream of its own. */
#include "runtime/intercept/intercept.h"

#include <string.h>
#include <sys/random.h>

#define LARGEST_GETENTROPY 256 /* glibc refuses more. */

long gs_getrandom(struct gs_thread *self, void *buffer, size_t size) {
    /* An interpreter that is starting draws its hash seed, on which the names of sites depend. */
    if (!gs_intercept_hooks.interpreter_is_starting()) {
        gs.channel->drew_entropy = true;
        if (gs.settings.real_entropy && gs_syscall(SYS_getrandom, buffer, size, 0) == (long)size)
            return (long)size;
    }
    for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
        uint64_t word = gs_mix(self->random++, 0);
        memcpy((char *)buffer + done, &word, size - done < sizeof word ? size - done : sizeof word);
    }
    return (long)size;
}

GS_EXPORT ssize_t getrandom(void *buffer, size_t size, unsigned flags) {
    struct gs_thread *self = gs_known();
    if (!self || (flags & ~(GRND_NONBLOCK | GRND_RANDOM | GRND_INSECURE)))
        return GS_REAL(getrandom)(buffer, size, flags);
    return gs_getrandom(self, buffer, size);
}

GS_EXPORT int getentropy(void *buffer, size_t size) {
    struct gs_thread *self = gs_known();
    if (!self || size > LARGEST_GETENTROPY)
        return GS_REAL(getentropy)(buffer, size);
    gs_getrandom(self, buffer, size);
    return 0;
}

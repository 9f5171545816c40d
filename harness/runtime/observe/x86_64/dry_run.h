/* Works out what instructions would do, without doing it. Only what loops that wait are made of is known. */
#ifndef GS_OBSERVE_DRY_RUN_H
#define GS_OBSERVE_DRY_RUN_H

#include "runtime/observe/x86_64/decoder.h"

/* It has no padding, so two can be compared with memcmp(). */
struct gs_dry_state {
    uint64_t registers[16]; /* in the order of their encoding */
    uint64_t position;
    uint64_t flags; /* only the carry, zero, sign and overflow flags */
};

struct gs_dry_state gs_dry_state_of(const ucontext_t *context, uintptr_t position);
/* Moves the state past the instruction. Returns false, with the state spoilt, if the instruction is unknown
 * or would change memory. It reads what the instruction reads, and so may fault. */
bool gs_dry_run(struct gs_dry_state *state, const struct gs_decoded *decoded);

#endif

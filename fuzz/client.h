/* The schedule and lifecycle targets. Such a binary only mutates inputs: a supervisor makes the runs, and the
 * two speak as protocol/fuzz.h says. Either `gilstress fuzz` starts the binary, or the binary starts that. */
#ifndef GS_FUZZ_CLIENT_H
#define GS_FUZZ_CLIENT_H

#include "common/files.h"
#include "protocol/fuzz.h"

/* schedule.c or lifecycle.c: the arguments of `gilstress fuzz`, from those that the user gave after "--". */
struct strings target_arguments(const struct strings *given);

/* arguments.c */
/* Leaves libFuzzer its own arguments, and returns those after "--". */
struct strings take_arguments(int *count, char ***arguments);
/* Whether this process will run no input, but only print help or start copies of itself. */
bool only_delegates(char *const *arguments);

/* mutator.c */
/* Makes an input of the bytes. It drops a partial rule at the end, and any rules past GS_MAX_RULES. */
struct gs_input input_from(const uint8_t *data, size_t size);
void learn_places(const struct gs_input *input, const struct gs_feedback *feedback);

#endif

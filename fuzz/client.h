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

/* unit.c. A unit is what one of libFuzzer's inputs means: rules, and for a harness also data. */
extern bool takes_data;
/* It drops a partial rule at the end, and any rules past GS_MAX_RULES. */
void read_unit(struct gs_fuzz_request *unit, const uint8_t *bytes, size_t size);
size_t write_unit(const struct gs_fuzz_request *unit, uint8_t *bytes, size_t most);
/* Its size without the unused bytes of its data. */
size_t size_of_unit(const struct gs_fuzz_request *unit);
/* The most data that leaves room for all rules in an input of `most` bytes. */
size_t room_for_data(size_t most);

/* A unit that several places or comparisons remember. */
struct witness;
/* Makes `*holder` refer to the unit, which is that of the last run. */
void keep_witness(struct witness **holder, const struct gs_fuzz_request *unit);
/* Call it before the first keep_witness() of each run. */
void forget_last_witness(void);
void read_witness(const struct witness *witness, struct gs_fuzz_request *unit);

/* mutator.c */
uint64_t below(uint64_t limit);
bool one_in(uint64_t n);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
void learn_places(const struct gs_fuzz_request *unit, const struct gs_feedback *feedback);

/* comparisons.c */
void learn_comparisons(const struct gs_fuzz_request *unit, const struct gs_feedback *feedback);
/* Replaces the unit by one that may pass a comparison which none has passed, and returns true; or false. */
bool aim_at_comparison(struct gs_fuzz_request *unit, size_t most_data);

#endif

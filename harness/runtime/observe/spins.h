/* Recognising a spin: a loop that changes nothing, and so goes round until another thread runs. */
#ifndef GS_OBSERVE_SPINS_H
#define GS_OBSERVE_SPINS_H

#include "runtime/observe/machine.h"

#define GS_CODE_SAMPLE 16 /* bytes, which is more than any instruction has */

/* What would come of letting a thread run on by itself. */
struct gs_loop {
    /* The last of the loop's backward branches, at which its spins are made to yield; 0 if it is no spin. */
    uintptr_t branch;
    /* The thread is at that branch. If one round passes it several times, this is a certain one of them. */
    bool is_at_start;
    unsigned effort; /* the number of instructions that were looked at */
};

/* The processor's subfolder has these. `position` is the place in the program's own code that `context` is
 * at. */
struct gs_loop gs_machine_examine_loop(const ucontext_t *context, uintptr_t position);
/* Does for the thread what the direct branch at `position` would do. */
void gs_machine_take_branch(ucontext_t *context, uintptr_t position);
/* Adds code that counts a backward branch, and traps when the count runs out. */
void gs_machine_count_branch(struct gs_code_space *space, uintptr_t branch);
/* If `position` is such a trap, returns its branch, its count and where to go on. */
bool gs_machine_read_count_trap(uintptr_t position, uintptr_t *branch, uint16_t **count,
                                uintptr_t *continuation);

/* spins.c: the instruction at `address` as the program has it, though a spin's breakpoint may be on it. */
const uint8_t *gs_unpatched_code(uintptr_t address);

#endif

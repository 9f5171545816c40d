/* Writes machine code. Each function adds one instruction at `*at` and moves that on, unless it says
 * otherwise.
 *
 * None of these instructions changes a flag, since the program's flags are live at any place in its code. For
 * the same reason registers are saved in thread-local storage, and not on the stack, whose red zone may be in
 * use. A register that is an argument here must be one of the first eight. */
#ifndef GS_OBSERVE_EMIT_H
#define GS_OBSERVE_EMIT_H

#include "runtime/observe/x86_64/decoder.h"

struct gs_spill {
    uint64_t rax, rcx, rdx;
    uint64_t borrowed;    /* the register that stands in for the instruction pointer in a copy */
    uint64_t target;      /* of a jump */
    uint64_t atomic_slot; /* the end of the record of the atomic access that is being made, or 0 */
};
extern GS_THREAD_LOCAL struct gs_spill gs_spill;

/* mov %source, slot; mov slot, %target; movq $0, slot; and jmp *slot. A slot is a thread-local word. */
void gs_emit_save(uint8_t **at, enum gs_register source, const void *slot);
void gs_emit_restore(uint8_t **at, enum gs_register target, const void *slot);
void gs_emit_clear(uint8_t **at, const void *slot);
void gs_emit_jump_through(uint8_t **at, const void *slot);

void gs_emit_constant(uint8_t **at, enum gs_register target, uint64_t value);
/* lea offset(%base, %index), %target. The index may be NO_REGISTER. */
void gs_emit_sum(uint8_t **at, enum gs_register target, enum gs_register base, enum gs_register index,
                 int32_t offset);
/* Moves 1, 4 or 8 bytes between a register and offset(%base). A load fills the rest with zeros. */
void gs_emit_load(uint8_t **at, enum gs_register target, unsigned width, enum gs_register base,
                  int32_t offset);
void gs_emit_store(uint8_t **at, enum gs_register source, unsigned width, enum gs_register base,
                   int32_t offset);
/* The same between %rcx and a counter of 1 or 2 bytes near the code. */
void gs_emit_load_counter(uint8_t **at, const void *counter, unsigned width);
void gs_emit_store_counter(uint8_t **at, const void *counter, unsigned width);

void gs_emit_pop(uint8_t **at, enum gs_register target);
/* These two read a word near the code. */
void gs_emit_push_word(uint8_t **at, const void *word);
void gs_emit_call_through(uint8_t **at, const void *word);
/* Puts a word at `*at`, aligned, and returns where. */
const void *gs_emit_word(uint8_t **at, uint64_t value);

/* Both return where their displacement is, for gs_aim(). It lies within one cache line, so that a thread
 * which executes the jump meanwhile sees the old target or the new. */
uint8_t *gs_emit_jump(uint8_t **at);
/* Jumps if the decoded conditional jump would. This may take several instructions. */
uint8_t *gs_emit_condition(uint8_t **at, const struct gs_decoded *decoded);
void gs_aim(uint8_t *displacement, const void *target);
/* Jumps to table[%cx]. It takes three instructions, and overwrites %rax and %rcx. */
void gs_emit_jump_by_table(uint8_t **at, const void *table);
/* Jumps if %rcx is 0, to where gs_land() is later called with the result. That must be within 127 bytes. */
uint8_t *gs_emit_skip_if_zero(uint8_t **at);
void gs_land(uint8_t *skip, const uint8_t *here);

/* These may take several instructions. The first two read the registers that the operand names. */
void gs_emit_address_of(uint8_t **at, enum gs_register target, const struct gs_decoded *decoded,
                        unsigned operand);
void gs_emit_branch_target(uint8_t **at, enum gs_register target, const struct gs_decoded *decoded);
/* An instruction that is no branch, changed to work at any address. Returns the register that it borrows. */
enum gs_register gs_emit_copy(uint8_t **at, const struct gs_decoded *decoded);
/* Raises GS_BREAKPOINT_SIGNAL, with what gs_machine_read_trap() reads. */
void gs_emit_trap(uint8_t **at, unsigned breakpoint, bool after);

#endif

/* processor.h explains these, and is the header to include. */
#ifndef GS_PROTOCOL_AARCH64_H
#define GS_PROTOCOL_AARCH64_H

#include <stdint.h>

#define GS_PROCESSOR "aarch64"
#define GS_PROCESSOR_TITLE "aarch64"
#define GS_ELF_MACHINE EM_AARCH64
#define GS_FIRST_GLIBC "GLIBC_2.17"
#define GS_ADDRESS_BITS 48
#define GS_OBSERVES_ACCESSES 0

#define GS_REGISTERS 33
#define GS_REGISTER_LINK 30 /* A call leaves its return address here. */
#define GS_REGISTER_SP 31
#define GS_REGISTER_PC 32
#define GS_PRESERVED_REGISTERS 0x3ff80000ull /* x19 to x29 */
#define GS_FLOAT_WORDS 9                     /* d8 to d15, and the control register */

/* Code that is built with pointer authentication signs a return address, in its upper bits, before saving it.
 * This instruction, xpaclri, removes the signature. It does nothing on a processor without that feature. */
static inline uint64_t gs_plain_address(uint64_t address) {
    register uint64_t link __asm__("x30") = address;
    __asm__("hint 7" : "+r"(link));
    return link;
}

static inline void gs_undo_call(uint64_t registers[GS_REGISTERS], uint64_t top_of_stack) {
    (void)top_of_stack;
    registers[GS_REGISTER_PC] = gs_plain_address(registers[GS_REGISTER_LINK]);
}

#endif

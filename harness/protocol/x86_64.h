/* processor.h explains these, and is the header to include. */
#ifndef GS_PROTOCOL_X86_64_H
#define GS_PROTOCOL_X86_64_H

#include <stdint.h>

#define GS_PROCESSOR "x86_64"
#define GS_PROCESSOR_TITLE "x86-64"
#define GS_ELF_MACHINE EM_X86_64
#define GS_FIRST_GLIBC "GLIBC_2.2.5"
#define GS_ADDRESS_BITS 47
#define GS_OBSERVES_ACCESSES 1

#define GS_REGISTERS 17
#define GS_REGISTER_SP 7
#define GS_REGISTER_PC 16
#define GS_PRESERVED_REGISTERS 0xf048ull /* rbx, rbp and r12 to r15 */
#define GS_FLOAT_WORDS 1                 /* the control words of SSE and of the x87 */

static inline uint64_t gs_plain_address(uint64_t address) {
    return address;
}

static inline void gs_undo_call(uint64_t registers[GS_REGISTERS], uint64_t top_of_stack) {
    registers[GS_REGISTER_PC] = top_of_stack;
    registers[GS_REGISTER_SP] += sizeof top_of_stack;
}

#endif

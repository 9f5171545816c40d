/* What both sides must know of the processor. One header for each gives:
 *
 *   GS_PROCESSOR             its name, as uname gives it
 *   GS_PROCESSOR_TITLE       its name in a sentence
 *   GS_ELF_MACHINE           its number in a program's header
 *   GS_FIRST_GLIBC           the version of every function that glibc had when it came to this processor
 *   GS_ADDRESS_BITS          how many bits a program's addresses can have
 *   GS_OBSERVES_ACCESSES     whether the runtime can log native accesses, and stop a thread at one
 *   GS_REGISTERS             how many registers a dump holds, in DWARF's numbering
 *   GS_REGISTER_SP, _PC      the stack pointer and the program counter among them
 *   GS_PRESERVED_REGISTERS   a bit for each that a call preserves, beside the stack pointer
 *   GS_FLOAT_WORDS           how many words hold the floating-point state that a call preserves
 *   gs_plain_address()       a saved return address, without what the processor has added to it
 *   gs_undo_call()           changes the registers at a function's first instruction to those of its caller,
 *                            given the word on top of the stack */
#ifndef GS_PROTOCOL_PROCESSOR_H
#define GS_PROTOCOL_PROCESSOR_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __aarch64__
#include "protocol/aarch64.h"
#else
#include "protocol/x86_64.h"
#endif

#endif

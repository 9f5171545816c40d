/* Decoded instructions. Zydis is reached only through this header, since the runtime does not link it. */
#ifndef GS_OBSERVE_DECODER_H
#define GS_OBSERVE_DECODER_H

#include "runtime/observe/machine.h"

#include <Zydis/Zydis.h>

/* In the order of their encoding. */
enum gs_register { NO_REGISTER = -1, RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI };

struct gs_decoded {
    uintptr_t address, next_address;
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

enum gs_flow {
    GS_FLOW_UNKNOWN, /* It cannot run from a copy. */
    GS_FLOW_PLAIN,
    GS_FLOW_RETURN,
    GS_FLOW_JUMP,
    GS_FLOW_CALL,
    GS_FLOW_CONDITIONAL,
};

/* decoder.c */
enum gs_flow gs_decode(uintptr_t address, struct gs_decoded *decoded);
/* The address that a memory operand names relative to the instruction; 0 for any other operand. */
uintptr_t gs_constant_address(const struct gs_decoded *decoded, const ZydisDecodedOperand *operand);
/* Returns false unless the operand reads or writes memory that another thread could share. */
bool gs_describe_access(const struct gs_decoded *decoded, unsigned operand, struct gs_accessor *accessor);
/* A register that the instruction neither reads nor writes. */
enum gs_register gs_unused_register(const struct gs_decoded *decoded);

static inline int gs_register_number(ZydisRegister name) {
    return name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15 ? (int)name - ZYDIS_REGISTER_RAX
                                                                    : NO_REGISTER;
}

/* private_library.c: maps the library, and fills `functions` with the addresses of the `names`. */
bool gs_load_privately(const char *path, const char *const *names, void **functions, size_t count);

#endif

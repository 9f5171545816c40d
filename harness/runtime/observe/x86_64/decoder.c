/* What an instruction does to memory and to the flow of control. */
#include "runtime/observe/x86_64/decoder.h"

#include "runtime/observe/spins.h"

#include <cpuid.h>
#include <string.h>

enum { INIT, DECODE, ENCLOSING, FUNCTIONS };
static const char *const names[FUNCTIONS] = {"ZydisDecoderInit", "ZydisDecoderDecodeFull",
                                             "ZydisRegisterGetLargestEnclosing"};
static void *functions[FUNCTIONS];
#define ZYDIS(index, name) ((__typeof__(&(name)))functions[index])

static ZydisDecoder decoder;

static const char *start(void) {
    unsigned a, b, features, d;
    char path[sizeof gs.channel->decoder + 1] = "";
    memcpy(path, gs.channel->decoder, sizeof gs.channel->decoder);
    if (gs.plan.observe && !(__get_cpuid(1, &a, &b, &features, &d) && (features & bit_OSXSAVE)))
        return "because this processor lacks the XSAVE instruction";
    if (!gs_load_privately(path, names, functions, FUNCTIONS))
        return "because the Zydis library could not be loaded";
    ZYDIS(INIT, ZydisDecoderInit)(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return NULL;
}

const char *gs_machine_start(void) {
    static bool started;
    static const char *obstacle;
    if (!started)
        obstacle = start();
    started = true;
    return obstacle;
}

uintptr_t gs_constant_address(const struct gs_decoded *decoded, const ZydisDecodedOperand *operand) {
    bool is_relative = operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_RIP;
    return is_relative ? decoded->next_address + operand->mem.disp.value : 0;
}

/* A copy names its operand by one of the first eight registers. Compilers leave clear the bit that would make
 * that one of the others, since it means nothing in a relative operand. Three encodings store it inverted. */
static bool extends_base(const ZydisDecodedInstruction *info) {
    switch (info->encoding) {
    case ZYDIS_INSTRUCTION_ENCODING_VEX:
        return !info->raw.vex.B;
    case ZYDIS_INSTRUCTION_ENCODING_EVEX:
        return !info->raw.evex.B;
    case ZYDIS_INSTRUCTION_ENCODING_XOP:
        return !info->raw.xop.B;
    default:
        return (info->attributes & ZYDIS_ATTRIB_HAS_REX) && info->raw.rex.B;
    }
}

static bool can_be_copied(const struct gs_decoded *decoded) {
    if (!(decoded->info.attributes & ZYDIS_ATTRIB_IS_RELATIVE))
        return true;
    for (unsigned i = 0; i < decoded->info.operand_count; i++)
        if (gs_constant_address(decoded, &decoded->operands[i]))
            return !extends_base(&decoded->info);
    return false;
}

static bool is_plain_branch(const struct gs_decoded *decoded) {
    const ZydisDecodedOperand *target = decoded->operands;
    if (decoded->info.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR || decoded->info.operand_width != 64)
        return false;
    return target->type != ZYDIS_OPERAND_TYPE_MEMORY ||
           (decoded->info.address_width == 64 && target->mem.segment != ZYDIS_REGISTER_GS);
}

enum gs_flow gs_decode(uintptr_t address, struct gs_decoded *decoded) {
    if (!ZYAN_SUCCESS(ZYDIS(DECODE, ZydisDecoderDecodeFull)(&decoder, gs_unpatched_code(address),
                                                            ZYDIS_MAX_INSTRUCTION_LENGTH, &decoded->info,
                                                            decoded->operands)))
        return GS_FLOW_UNKNOWN;
    decoded->address = address;
    decoded->next_address = address + decoded->info.length;
    switch (decoded->info.mnemonic) {
    case ZYDIS_MNEMONIC_RET:
        return is_plain_branch(decoded) && !decoded->info.operand_count_visible ? GS_FLOW_RETURN
                                                                                : GS_FLOW_UNKNOWN;
    case ZYDIS_MNEMONIC_JMP:
        return is_plain_branch(decoded) ? GS_FLOW_JUMP : GS_FLOW_UNKNOWN;
    case ZYDIS_MNEMONIC_CALL:
        return is_plain_branch(decoded) ? GS_FLOW_CALL : GS_FLOW_UNKNOWN;
    /* A handler may look at where these were. */
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
    /* These go somewhere that the instruction does not say. */
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_XBEGIN:
        return GS_FLOW_UNKNOWN;
    default:
        if (decoded->info.meta.category == ZYDIS_CATEGORY_COND_BR &&
            decoded->operands->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            return GS_FLOW_CONDITIONAL;
        return can_be_copied(decoded) ? GS_FLOW_PLAIN : GS_FLOW_UNKNOWN;
    }
}

/* These load exactly their operand, compute, and store exactly that. */
static bool is_read_modify_write(ZydisMnemonic mnemonic) {
    static const ZydisMnemonic all[] = {ZYDIS_MNEMONIC_ADD, ZYDIS_MNEMONIC_SUB, ZYDIS_MNEMONIC_INC,
                                        ZYDIS_MNEMONIC_DEC, ZYDIS_MNEMONIC_AND, ZYDIS_MNEMONIC_OR,
                                        ZYDIS_MNEMONIC_XOR, ZYDIS_MNEMONIC_ADC, ZYDIS_MNEMONIC_SBB,
                                        ZYDIS_MNEMONIC_NEG, ZYDIS_MNEMONIC_NOT, ZYDIS_MNEMONIC_XADD};
    for (size_t i = 0; i < GS_LENGTH(all); i++)
        if (all[i] == mnemonic)
            return true;
    return false;
}

static bool touches_shared_memory(const ZydisDecodedInstruction *info, const ZydisDecodedOperand *operand) {
    const ZydisDecodedOperandMem *memory = &operand->mem;
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || memory->type != ZYDIS_MEMOP_TYPE_MEM ||
        !operand->actions)
        return false;
    bool is_private = memory->base == ZYDIS_REGISTER_RSP || memory->segment == ZYDIS_REGISTER_FS ||
                      memory->segment == ZYDIS_REGISTER_GS || info->mnemonic == ZYDIS_MNEMONIC_LEAVE;
    bool is_hint = info->mnemonic == ZYDIS_MNEMONIC_NOP || info->meta.category == ZYDIS_CATEGORY_PREFETCH;
    bool is_usual = info->address_width == 64 && memory->disp.value == (int32_t)memory->disp.value &&
                    (!memory->index || gs_register_number(memory->index) != NO_REGISTER);
    return is_usual && !is_private && !is_hint;
}

bool gs_describe_access(const struct gs_decoded *decoded, unsigned index, struct gs_accessor *accessor) {
    const ZydisDecodedInstruction *info = &decoded->info;
    const ZydisDecodedOperand *operand = &decoded->operands[index];
    if (!touches_shared_memory(info, operand))
        return false;
    bool writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    bool atomic = (info->attributes & ZYDIS_ATTRIB_HAS_LOCK) || info->mnemonic == ZYDIS_MNEMONIC_XCHG;
    bool exchanges = info->mnemonic == ZYDIS_MNEMONIC_XCHG || info->mnemonic == ZYDIS_MNEMONIC_CMPXCHG ||
                     info->mnemonic == ZYDIS_MNEMONIC_BTS;
    bool repeats = info->attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
    int64_t displacement = operand->mem.disp.value;
    *accessor = (struct gs_accessor){
        .instruction = decoded->address,
        .displacement = (int16_t)(displacement == (int16_t)displacement ? displacement : 0),
        .size = operand->size / 8,
        .operand = index,
        .flags = (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ ? GS_READS : 0) |
                 (writes ? GS_WRITES : 0) | (atomic ? GS_ATOMIC : 0) |
                 (atomic && exchanges ? GS_EXCHANGES : 0) | (repeats ? GS_REPEATS : 0) |
                 (info->meta.branch_type ? GS_BRANCHES : 0) |
                 (writes && !atomic && is_read_modify_write(info->mnemonic) ? GS_SPLITS : 0)};
    return true;
}

/* No instruction with a relative operand uses all three. */
enum gs_register gs_unused_register(const struct gs_decoded *decoded) {
    bool uses_rsi = false, uses_rdi = false;
    for (const ZydisDecodedOperand *operand = decoded->operands;
         operand < decoded->operands + decoded->info.operand_count; operand++) {
        if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
            continue;
        ZydisRegister whole = ZYDIS(ENCLOSING, ZydisRegisterGetLargestEnclosing)(ZYDIS_MACHINE_MODE_LONG_64,
                                                                                 operand->reg.value);
        uses_rsi |= whole == ZYDIS_REGISTER_RSI;
        uses_rdi |= whole == ZYDIS_REGISTER_RDI;
    }
    return !uses_rsi ? RSI : !uses_rdi ? RDI : RBX;
}

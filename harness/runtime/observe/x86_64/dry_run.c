/* A store of the value that is there already counts as no change. That lets in a failed exchange on a lock,
 * and the calls and spills of a loop that was compiled without optimisation. */
#include "runtime/observe/x86_64/dry_run.h"

enum { CARRY = 1 << 0, ZERO = 1 << 6, SIGN = 1 << 7, OVERFLOW = 1 << 11 };

struct machine {
    struct gs_dry_state *state;
    const struct gs_decoded *decoded;
    bool gave_up;
};

/* An operand is part of a register or of memory. The processor is little-endian, so both begin at a byte. */
struct place {
    uint8_t *bytes;
    unsigned size;
    bool is_register;
};

struct gs_dry_state gs_dry_state_of(const ucontext_t *context, uintptr_t position) {
    static const int sources[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                                  REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    const greg_t *saved = context->uc_mcontext.gregs;
    struct gs_dry_state state = {.position = position,
                                 .flags = saved[REG_EFL] & (CARRY | ZERO | SIGN | OVERFLOW)};
    for (size_t i = 0; i < GS_LENGTH(sources); i++)
        state.registers[i] = saved[sources[i]];
    return state;
}

static uint64_t give_up(struct machine *machine) {
    machine->gave_up = true;
    return 0;
}

/* Zydis lists each width in the order of the encoding, with AH to BH between BL and SPL. */
static struct place register_place(struct machine *machine, ZydisRegister name) {
    uint64_t *registers = machine->state->registers;
    if (name >= ZYDIS_REGISTER_AL && name <= ZYDIS_REGISTER_BL)
        return (struct place){(uint8_t *)&registers[name - ZYDIS_REGISTER_AL], 1, true};
    if (name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH)
        return (struct place){(uint8_t *)&registers[name - ZYDIS_REGISTER_AH] + 1, 1, true};
    if (name >= ZYDIS_REGISTER_SPL && name <= ZYDIS_REGISTER_R15B)
        return (struct place){(uint8_t *)&registers[name - ZYDIS_REGISTER_SPL + RSP], 1, true};
    if (name >= ZYDIS_REGISTER_AX && name <= ZYDIS_REGISTER_R15W)
        return (struct place){(uint8_t *)&registers[name - ZYDIS_REGISTER_AX], 2, true};
    if (name >= ZYDIS_REGISTER_EAX && name <= ZYDIS_REGISTER_R15D)
        return (struct place){(uint8_t *)&registers[name - ZYDIS_REGISTER_EAX], 4, true};
    if (name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15)
        return (struct place){(uint8_t *)&registers[name - ZYDIS_REGISTER_RAX], 8, true};
    give_up(machine);
    return (struct place){0};
}

static uint64_t load(struct place place) {
    uint64_t value = 0;
    for (unsigned i = 0; i < place.size; i++)
        value |= (uint64_t)((const volatile uint8_t *)place.bytes)[i] << 8 * i;
    return value;
}

static void store(struct machine *machine, struct place place, uint64_t value) {
    if (place.is_register && place.size == sizeof(uint32_t)) /* This clears the upper half. */
        value = (uint32_t)value, place.size = sizeof(uint64_t);
    for (unsigned i = 0; i < place.size; i++, value >>= 8)
        if (place.is_register)
            place.bytes[i] = value;
        else if (place.bytes[i] != (uint8_t)value)
            give_up(machine);
}

static uint64_t address_of(struct machine *machine, const ZydisDecodedOperand *operand) {
    const ZydisDecodedOperandMem *memory = &operand->mem;
    if (memory->segment == ZYDIS_REGISTER_FS || memory->segment == ZYDIS_REGISTER_GS ||
        machine->decoded->info.address_width != 64)
        return give_up(machine);
    if (memory->base == ZYDIS_REGISTER_RIP)
        return gs_constant_address(machine->decoded, operand);
    return (memory->base ? load(register_place(machine, memory->base)) : 0) + memory->disp.value +
           (memory->index ? load(register_place(machine, memory->index)) * memory->scale : 0);
}

static struct place place_of(struct machine *machine, unsigned index) {
    const ZydisDecodedOperand *operand = &machine->decoded->operands[index];
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return register_place(machine, operand->reg.value);
    bool is_usual = operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->size <= 64;
    uint64_t address = is_usual ? address_of(machine, operand) : give_up(machine);
    return (struct place){(uint8_t *)address, machine->gave_up ? 0 : operand->size / 8, false};
}

static uint64_t value_of(struct machine *machine, unsigned index) {
    const ZydisDecodedOperand *operand = &machine->decoded->operands[index];
    if (operand->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return load(place_of(machine, index));
    return operand->imm.value.u + (operand->imm.is_relative ? machine->decoded->next_address : 0);
}

static int64_t with_sign(uint64_t value, unsigned bits) {
    return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

/* The operands are moved to the top of a word, where they carry and overflow as they do at their own width.
 */
static uint64_t calculate(struct machine *machine, ZydisMnemonic operation, uint64_t left, uint64_t right) {
    unsigned unused = 64 - machine->decoded->operands->size;
    uint64_t a = left << unused, b = right << unused, result;
    int64_t ignored;
    bool carries = false, overflows = false;
    if (operation == ZYDIS_MNEMONIC_ADD) {
        carries = __builtin_add_overflow(a, b, &result);
        overflows = __builtin_add_overflow((int64_t)a, (int64_t)b, &ignored);
    } else if (operation == ZYDIS_MNEMONIC_SUB) {
        carries = __builtin_sub_overflow(a, b, &result);
        overflows = __builtin_sub_overflow((int64_t)a, (int64_t)b, &ignored);
    } else {
        result = operation == ZYDIS_MNEMONIC_AND ? a & b : operation == ZYDIS_MNEMONIC_OR ? a | b : a ^ b;
    }
    machine->state->flags = carries * CARRY | !result * ZERO | (result >> 63) * SIGN | overflows * OVERFLOW;
    return result >> unused;
}

static uint64_t shift(struct machine *machine, uint64_t value, unsigned count) {
    ZydisMnemonic operation = machine->decoded->info.mnemonic;
    unsigned bits = machine->decoded->operands->size;
    if (!count || count >= bits)
        return give_up(machine);
    bool left = operation == ZYDIS_MNEMONIC_SHL, carries = value >> (left ? bits - count : count - 1) & 1;
    uint64_t result = left                              ? value << count
                      : operation == ZYDIS_MNEMONIC_SHR ? value >> count
                                                        : (uint64_t)(with_sign(value, bits) >> count);
    result = calculate(machine, ZYDIS_MNEMONIC_OR, result, 0);
    bool overflows = count == 1 && (result ^ value) >> (bits - 1) & 1;
    machine->state->flags |= carries * CARRY | overflows * OVERFLOW;
    return result;
}

/* The opcode's lowest bit negates the condition that its next three bits name. */
static bool condition_holds(struct machine *machine) {
    enum { PARITY_CONDITION = 5 };
    uint64_t flags = machine->state->flags;
    unsigned opcode = machine->decoded->info.opcode, number = opcode >> 1 & 7;
    bool zero = flags & ZERO, carry = flags & CARRY, sign = flags & SIGN, overflow = flags & OVERFLOW;
    bool conditions[] = {
        overflow, carry, zero, carry || zero, sign, false, sign != overflow, zero || sign != overflow};
    return number == PARITY_CONDITION ? give_up(machine) : conditions[number] != (opcode & 1);
}

static void push(struct machine *machine, uint64_t value) {
    uint64_t top = machine->state->registers[RSP] -= sizeof value;
    store(machine, (struct place){(uint8_t *)top, sizeof value, false}, value);
}

static uint64_t pop(struct machine *machine) {
    return ((const uint64_t *)(machine->state->registers[RSP] += sizeof(uint64_t)))[-1];
}

static void compare_and_exchange(struct machine *machine) {
    struct place target = place_of(machine, 0),
                 expected = {(uint8_t *)machine->state->registers, target.size, true};
    uint64_t found = load(target);
    if (calculate(machine, ZYDIS_MNEMONIC_SUB, load(expected), found))
        store(machine, expected, found);
    else
        store(machine, target, value_of(machine, 1));
}

static void exchange(struct machine *machine) {
    struct place first = place_of(machine, 0), second = place_of(machine, 1);
    uint64_t old = load(first);
    store(machine, first, load(second));
    store(machine, second, old);
}

/* The new value of the first operand, for the instructions that change nothing else but flags. */
static uint64_t result_of(struct machine *machine) {
    const struct gs_decoded *decoded = machine->decoded;
    ZydisMnemonic mnemonic = decoded->info.mnemonic;
    uint64_t carry = machine->state->flags & CARRY, result;
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVZX:
        return value_of(machine, 1);
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_CDQE:
        return with_sign(value_of(machine, 1), decoded->operands[1].size);
    case ZYDIS_MNEMONIC_LEA:
        return address_of(machine, &decoded->operands[1]);
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_AND:
    case ZYDIS_MNEMONIC_OR:
    case ZYDIS_MNEMONIC_XOR:
        return calculate(machine, mnemonic, value_of(machine, 0), value_of(machine, 1));
    case ZYDIS_MNEMONIC_INC:
    case ZYDIS_MNEMONIC_DEC:
        result = calculate(machine, mnemonic == ZYDIS_MNEMONIC_INC ? ZYDIS_MNEMONIC_ADD : ZYDIS_MNEMONIC_SUB,
                           value_of(machine, 0), 1);
        machine->state->flags = (machine->state->flags & ~(uint64_t)CARRY) | carry;
        return result;
    case ZYDIS_MNEMONIC_SHL:
    case ZYDIS_MNEMONIC_SHR:
    case ZYDIS_MNEMONIC_SAR:
        return shift(machine, value_of(machine, 0), value_of(machine, 1));
    case ZYDIS_MNEMONIC_POP:
        return decoded->info.operand_width == 64 ? pop(machine) : give_up(machine);
    default:
        if (decoded->info.meta.category == ZYDIS_CATEGORY_CMOV)
            return value_of(machine, condition_holds(machine));
        return decoded->info.meta.category == ZYDIS_CATEGORY_SETCC ? condition_holds(machine)
                                                                   : give_up(machine);
    }
}

/* The other conditional branches, such as `loop`, test a register. */
static bool is_jump_on_flags(const ZydisDecodedInstruction *info) {
    unsigned row = info->opcode >> 4;
    return info->meta.category == ZYDIS_CATEGORY_COND_BR && (row == 7 || row == 8);
}

bool gs_dry_run(struct gs_dry_state *state, const struct gs_decoded *decoded) {
    struct machine machine = {state, decoded, false};
    ZydisMnemonic mnemonic = decoded->info.mnemonic;
    state->position = decoded->next_address;
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_PAUSE:
    case ZYDIS_MNEMONIC_ENDBR64:
    case ZYDIS_MNEMONIC_LFENCE:
    case ZYDIS_MNEMONIC_MFENCE:
        break;
    case ZYDIS_MNEMONIC_CMP:
    case ZYDIS_MNEMONIC_TEST:
        calculate(&machine, mnemonic == ZYDIS_MNEMONIC_CMP ? ZYDIS_MNEMONIC_SUB : ZYDIS_MNEMONIC_AND,
                  value_of(&machine, 0), value_of(&machine, 1));
        break;
    case ZYDIS_MNEMONIC_XCHG:
        exchange(&machine);
        break;
    case ZYDIS_MNEMONIC_CMPXCHG:
        compare_and_exchange(&machine);
        break;
    case ZYDIS_MNEMONIC_PUSH:
        push(&machine, decoded->info.operand_width == 64 ? value_of(&machine, 0) : give_up(&machine));
        break;
    case ZYDIS_MNEMONIC_CALL:
    case ZYDIS_MNEMONIC_JMP:
        state->position = value_of(&machine, 0);
        if (mnemonic == ZYDIS_MNEMONIC_CALL)
            push(&machine, decoded->next_address);
        break;
    case ZYDIS_MNEMONIC_RET:
        state->position = pop(&machine);
        break;
    default:
        if (!is_jump_on_flags(&decoded->info)) {
            uint64_t result = result_of(&machine);
            if (!machine.gave_up)
                store(&machine, place_of(&machine, 0), result);
        } else if (condition_holds(&machine)) {
            state->position = value_of(&machine, 0);
        }
    }
    return !machine.gave_up;
}

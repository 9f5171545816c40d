/* The encodings, as in volume 2 of Intel's manual. */
#include "runtime/observe/x86_64/emit.h"

#include <string.h>

#define CACHE_LINE 64

enum prefix { FS = 0x64, WIDTH_16 = 0x66, REX_W = 0x48, REX_X = 0x02, REX_B = 0x01, TWO_BYTES = 0x0f };

enum opcode {
    INVALID = 0x06, /* PUSH ES, which 64-bit code does not have */
    POP = 0x58,
    STORE_BYTE = 0x88,
    STORE = 0x89,
    LOAD = 0x8b,
    LEA = 0x8d,
    NOP = 0x90,
    LOAD_CONSTANT = 0xb8,
    STORE_CONSTANT = 0xc7,
    FIRST_LOOP = 0xe0, /* LOOPNE, LOOPE, LOOP and JRCXZ have no long form. */
    JRCXZ = 0xe3,
    JUMP = 0xe9,
    SHORT_JUMP = 0xeb,
    INDIRECT = 0xff,
    LONG_CONDITIONAL = 0x80, /* This and the next two come after TWO_BYTES. */
    LOAD_BYTE = 0xb6,
    LOAD_16 = 0xb7,
};

/* What INDIRECT does, in the place of a register. */
enum { DO_CALL = 2, DO_JUMP = 4, DO_PUSH = 6 };
enum mode { NO_OFFSET, SHORT_OFFSET, LONG_OFFSET, IN_REGISTER };
/* Register numbers that mean something else in a ModRM or SIB byte. */
enum { HAS_SIB = RSP, NO_INDEX = RSP, RELATIVE = RBP, NO_BASE = RBP };

GS_THREAD_LOCAL struct gs_spill gs_spill;
const uint8_t gs_breakpoint_byte = INVALID;

static void put(uint8_t **at, const void *bytes, size_t count) {
    memcpy(*at, bytes, count);
    *at += count;
}

#define PUT(at, ...) put(at, (const uint8_t[]){__VA_ARGS__}, sizeof(const uint8_t[]){__VA_ARGS__})

static void put_32(uint8_t **at, int32_t value) {
    put(at, &value, sizeof value);
}

/* A ModRM byte or a SIB byte. */
static uint8_t fields(unsigned top, unsigned middle, unsigned bottom) {
    return top << 6 | (middle & 7) << 3 | (bottom & 7);
}

static void put_operand(uint8_t **at, unsigned other, int base, int index, unsigned scale, int32_t offset) {
    enum mode mode = base == NO_REGISTER ? NO_OFFSET : offset == (int8_t)offset ? SHORT_OFFSET : LONG_OFFSET;
    PUT(at, fields(mode, other, HAS_SIB),
        fields(scale ? __builtin_ctz(scale) : 0, index == NO_REGISTER ? NO_INDEX : index,
               base == NO_REGISTER ? NO_BASE : base));
    put(at, &offset, mode == SHORT_OFFSET ? 1 : sizeof offset);
}

/* A slot is at the same distance from the thread pointer in all threads. */
static void put_slot(uint8_t **at, unsigned other, const void *slot) {
    put_operand(at, other, NO_REGISTER, NO_REGISTER, 0,
                (const char *)slot - (char *)__builtin_thread_pointer());
}

/* This must end its instruction. */
static void put_nearby(uint8_t **at, unsigned other, const void *address) {
    PUT(at, fields(NO_OFFSET, other, RELATIVE));
    put_32(at, (const uint8_t *)address - (*at + sizeof(int32_t)));
}

void gs_emit_save(uint8_t **at, enum gs_register source, const void *slot) {
    PUT(at, FS, REX_W, STORE);
    put_slot(at, source, slot);
}

void gs_emit_restore(uint8_t **at, enum gs_register target, const void *slot) {
    PUT(at, FS, REX_W, LOAD);
    put_slot(at, target, slot);
}

void gs_emit_clear(uint8_t **at, const void *slot) {
    PUT(at, FS, REX_W, STORE_CONSTANT);
    put_slot(at, 0, slot);
    put_32(at, 0);
}

void gs_emit_jump_through(uint8_t **at, const void *slot) {
    PUT(at, FS, INDIRECT);
    put_slot(at, DO_JUMP, slot);
}

void gs_emit_constant(uint8_t **at, enum gs_register target, uint64_t value) {
    if (value > UINT32_MAX)
        PUT(at, REX_W);
    PUT(at, LOAD_CONSTANT + target);
    put(at, &value, value > UINT32_MAX ? sizeof value : sizeof(uint32_t));
}

void gs_emit_sum(uint8_t **at, enum gs_register target, enum gs_register base, enum gs_register index,
                 int32_t offset) {
    PUT(at, REX_W, LEA);
    put_operand(at, target, base, index, 0, offset);
}

void gs_emit_load(uint8_t **at, enum gs_register target, unsigned width, enum gs_register base,
                  int32_t offset) {
    if (width == 1)
        PUT(at, TWO_BYTES);
    else if (width == 8)
        PUT(at, REX_W);
    PUT(at, width == 1 ? LOAD_BYTE : LOAD);
    put_operand(at, target, base, NO_REGISTER, 0, offset);
}

void gs_emit_store(uint8_t **at, enum gs_register source, unsigned width, enum gs_register base,
                   int32_t offset) {
    if (width == 8)
        PUT(at, REX_W);
    PUT(at, width == 1 ? STORE_BYTE : STORE);
    put_operand(at, source, base, NO_REGISTER, 0, offset);
}

void gs_emit_load_counter(uint8_t **at, const void *counter, unsigned width) {
    PUT(at, TWO_BYTES, width == 1 ? LOAD_BYTE : LOAD_16);
    put_nearby(at, RCX, counter);
}

void gs_emit_store_counter(uint8_t **at, const void *counter, unsigned width) {
    if (width == 2)
        PUT(at, WIDTH_16);
    PUT(at, width == 1 ? STORE_BYTE : STORE);
    put_nearby(at, RCX, counter);
}

void gs_emit_pop(uint8_t **at, enum gs_register target) {
    PUT(at, POP + target);
}

void gs_emit_push_word(uint8_t **at, const void *word) {
    PUT(at, INDIRECT);
    put_nearby(at, DO_PUSH, word);
}

void gs_emit_call_through(uint8_t **at, const void *word) {
    PUT(at, INDIRECT);
    put_nearby(at, DO_CALL, word);
}

const void *gs_emit_word(uint8_t **at, uint64_t value) {
    *at += -(uintptr_t)*at % sizeof value;
    put(at, &value, sizeof value);
    return *at - sizeof value;
}

static void keep_displacement_in_line(uint8_t **at, size_t bytes_before_it) {
    while (((uintptr_t)*at + bytes_before_it) % CACHE_LINE > CACHE_LINE - sizeof(int32_t))
        PUT(at, NOP);
}

static uint8_t *put_displacement(uint8_t **at) {
    put_32(at, 0);
    return *at - sizeof(int32_t);
}

uint8_t *gs_emit_jump(uint8_t **at) {
    keep_displacement_in_line(at, 1);
    PUT(at, JUMP);
    return put_displacement(at);
}

uint8_t *gs_emit_condition(uint8_t **at, const struct gs_decoded *decoded) {
    enum { SHORT_JUMP_SIZE = 2, CONDITION_BITS = 0xf };
    const ZydisDecodedInstruction *info = &decoded->info;
    if (info->opcode_map != ZYDIS_OPCODE_MAP_DEFAULT || info->opcode < FIRST_LOOP) {
        keep_displacement_in_line(at, 2);
        PUT(at, TWO_BYTES, LONG_CONDITIONAL | (info->opcode & CONDITION_BITS));
        return put_displacement(at);
    }
    /* When taken, it hops over a short jump, which otherwise hops over the long one. */
    put(at, (const void *)decoded->address, info->length - 1);
    PUT(at, SHORT_JUMP_SIZE, SHORT_JUMP, 0);
    uint8_t *not_taken = *at, *displacement = gs_emit_jump(at);
    gs_land(not_taken, *at);
    return displacement;
}

void gs_aim(uint8_t *displacement, const void *target) {
    typedef int32_t unaligned __attribute__((aligned(1), may_alias));
    *(volatile unaligned *)displacement =
        (int32_t)((const uint8_t *)target - (displacement + sizeof(int32_t)));
}

void gs_emit_jump_by_table(uint8_t **at, const void *table) {
    PUT(at, TWO_BYTES, LOAD_16, fields(IN_REGISTER, RAX, RCX), REX_W, LEA);
    put_nearby(at, RCX, table);
    PUT(at, INDIRECT);
    put_operand(at, DO_JUMP, RCX, RAX, sizeof(void *), 0);
}

uint8_t *gs_emit_skip_if_zero(uint8_t **at) {
    PUT(at, JRCXZ, 0);
    return *at;
}

void gs_land(uint8_t *skip, const uint8_t *here) {
    if (here - skip > INT8_MAX)
        gs_refuse(125, "internal error: a short jump in translated code does not reach its target");
    skip[-1] = here - skip;
}

static void put_with_operand(uint8_t **at, enum opcode opcode, enum gs_register target,
                             const ZydisDecodedOperandMem *memory) {
    int base = gs_register_number(memory->base), index = gs_register_number(memory->index);
    if (memory->segment == ZYDIS_REGISTER_FS)
        PUT(at, FS);
    PUT(at, REX_W | (index > RDI ? REX_X : 0) | (base > RDI ? REX_B : 0), opcode);
    put_operand(at, target, base, index, memory->scale, (int32_t)memory->disp.value);
}

void gs_emit_address_of(uint8_t **at, enum gs_register target, const struct gs_decoded *decoded,
                        unsigned operand) {
    uintptr_t constant = gs_constant_address(decoded, &decoded->operands[operand]);
    if (constant)
        gs_emit_constant(at, target, constant);
    else
        put_with_operand(at, LEA, target, &decoded->operands[operand].mem);
}

void gs_emit_branch_target(uint8_t **at, enum gs_register target, const struct gs_decoded *decoded) {
    const ZydisDecodedOperand *operand = decoded->operands;
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        int source = gs_register_number(operand->reg.value);
        PUT(at, REX_W | (source > RDI ? REX_B : 0), LOAD, fields(IN_REGISTER, target, source));
    } else if (gs_constant_address(decoded, operand)) {
        gs_emit_address_of(at, target, decoded, 0);
        gs_emit_load(at, target, sizeof(void *), target, 0);
    } else {
        put_with_operand(at, LOAD, target, &operand->mem);
    }
}

/* An operand that is relative to the instruction becomes 0(%borrowed), which takes just as many bytes. */
enum gs_register gs_emit_copy(uint8_t **at, const struct gs_decoded *decoded) {
    const ZydisDecodedInstruction *info = &decoded->info;
    uintptr_t constant = 0;
    for (unsigned i = 0; i < info->operand_count && !constant; i++)
        constant = gs_constant_address(decoded, &decoded->operands[i]);
    if (!constant) {
        put(at, (const void *)decoded->address, info->length);
        return NO_REGISTER;
    }
    enum gs_register borrowed = gs_unused_register(decoded);
    gs_emit_save(at, borrowed, &gs_spill.borrowed);
    gs_emit_constant(at, borrowed, constant);
    uint8_t *copy = *at;
    put(at, (const void *)decoded->address, info->length);
    copy[info->raw.modrm.offset] = fields(LONG_OFFSET, info->raw.modrm.reg, borrowed);
    memset(copy + info->raw.disp.offset, 0, sizeof(int32_t));
    gs_emit_restore(at, borrowed, &gs_spill.borrowed);
    return borrowed;
}

void gs_emit_trap(uint8_t **at, unsigned breakpoint, bool after) {
    PUT(at, INVALID, breakpoint, after);
}

bool gs_machine_read_trap(uintptr_t address, struct gs_trap *trap) {
    const uint8_t *code = (const uint8_t *)address;
    *trap = (struct gs_trap){.breakpoint = code[1], .after = code[2], .continuation = (uintptr_t)&code[3]};
    return code[0] == INVALID;
}

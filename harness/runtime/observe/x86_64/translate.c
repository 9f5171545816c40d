/* Translates a basic block.
 *
 * A jump to a known address first leads to a stub, which asks gs_cache_miss() and has the jump linked. Any
 * other jump, and a return, goes by the low 16 bits of its target into a chain of lookups, each of which
 * recognises one address. The chain ends in gs_cache_miss() too. On all those ways the program's %rax and
 * %rcx are in gs_spill. */
#include "runtime/observe/spins.h"
#include "runtime/observe/x86_64/emit.h"

#define MOST_INSTRUCTIONS 64 /* in one block */
#define RED_ZONE 128
#define RECORD_SIZE ((int32_t)sizeof(struct gs_access_record))
/* The offset of a record's field from the end of that record. */
#define FIELD(name) ((int32_t)offsetof(struct gs_access_record, name) - RECORD_SIZE)

/* Calls gs_cache_miss(%rcx, %rax), and changes no register but %rax. The translator's C code and libc's
 * string functions use vector registers, which XSAVE keeps: 0xe6 names SSE, AVX and the three parts of
 * AVX-512. They take 2,688 bytes, and the 64 bytes of header at offset 512 must be clear beforehand. */
void gs_call_translator(void);
__asm__(".text\n"
        ".globl gs_call_translator\n.hidden gs_call_translator\n.type gs_call_translator, @function\n"
        "gs_call_translator:\n"
        "  pushf\n  cld\n"
        "  .irp name, rbx, rdx, rsi, rdi, r8, r9, r10, r11\n  push %\\name\n  .endr\n"
        "  mov %rcx, %rdi\n  mov %rax, %rsi\n"
        "  mov %rsp, %rbx\n  sub $2688, %rsp\n  and $-64, %rsp\n"
        "  .irp offset, 512, 520, 528, 536, 544, 552, 560, 568\n  movq $0, \\offset(%rsp)\n  .endr\n"
        "  mov $0xe6, %eax\n  xor %edx, %edx\n  xsave (%rsp)\n"
        "  call gs_cache_miss\n  mov %rax, %rcx\n"
        "  mov $0xe6, %eax\n  xor %edx, %edx\n  xrstor (%rsp)\n"
        "  mov %rcx, %rax\n  mov %rbx, %rsp\n"
        "  .irp name, r11, r10, r9, r8, rdi, rsi, rdx, rbx\n  pop %\\name\n  .endr\n"
        "  popf\n  ret\n"
        ".globl gs_machine_enter\n.hidden gs_machine_enter\n.type gs_machine_enter, @function\n"
        "gs_machine_enter:\n"
        "  pop %rcx\n  xor %eax, %eax\n  jmp *%rdi\n");

static void save_scratch(uint8_t **at) {
    gs_emit_save(at, RAX, &gs_spill.rax);
    gs_emit_save(at, RCX, &gs_spill.rcx);
}

static void restore_scratch(uint8_t **at) {
    gs_emit_restore(at, RAX, &gs_spill.rax);
    gs_emit_restore(at, RCX, &gs_spill.rcx);
}

void gs_machine_forget_lookups(struct gs_code_space *space) {
    space->lookup_era++;
    for (size_t i = 0; i < GS_LOOKUP_SLOTS; i++)
        space->lookups[i] = space->ask_for_lookup;
}

void gs_machine_clear_space(struct gs_code_space *space) {
    uint8_t **at = &space->code;
    space->ask_for_lookup = *at;
    gs_emit_restore(at, RCX, &gs_spill.target);
    gs_emit_constant(at, RAX, 0);
    space->ask = *at;
    gs_emit_sum(at, RSP, RSP, NO_REGISTER, -RED_ZONE);
    gs_emit_call_through(at, gs_emit_word(&space->data, (uintptr_t)gs_call_translator));
    gs_emit_sum(at, RSP, RSP, NO_REGISTER, RED_ZONE);
    gs_emit_save(at, RAX, &gs_spill.target);
    restore_scratch(at);
    gs_emit_jump_through(at, &gs_spill.target);
    gs_machine_forget_lookups(space);
}

void gs_machine_link(uint8_t *jump, const uint8_t *code) {
    gs_aim(jump, code);
}

void gs_machine_add_lookup(struct gs_code_space *space, struct gs_block *block) {
    uint8_t **at = &space->code;
    if (!block->lookup) {
        uint8_t *start = *at;
        gs_emit_restore(at, RCX, &gs_spill.target);
        gs_emit_constant(at, RAX, -block->address);
        gs_emit_sum(at, RCX, RCX, RAX, 0);
        uint8_t *found = gs_emit_skip_if_zero(at);
        block->next_lookup = gs_emit_jump(at);
        gs_land(found, *at);
        restore_scratch(at);
        gs_aim(gs_emit_jump(at), block->code);
        block->lookup = start;
    }
    /* A thread that enters the cache misses without having looked, and two threads may miss at once. */
    if (block->lookup_era == space->lookup_era)
        return;
    block->lookup_era = space->lookup_era;
    const uint8_t **chain = &space->lookups[block->address % GS_LOOKUP_SLOTS];
    gs_aim(block->next_lookup, *chain);
    __atomic_store_n(chain, block->lookup, __ATOMIC_RELEASE);
}

static void aim_at_block(struct gs_code_space *space, uint8_t *jump, uintptr_t target) {
    const uint8_t *code = gs_cache_find(target);
    gs_aim(jump, code ? code : space->data);
    if (code)
        return;
    uint8_t **at = &space->data;
    save_scratch(at);
    gs_emit_constant(at, RCX, target);
    gs_emit_constant(at, RAX, (uintptr_t)jump);
    gs_aim(gs_emit_jump(at), space->ask);
}

/* Leaves the end of a new record in %rdx. Returns the skip that is taken if the log is full. */
static uint8_t *reserve_record(uint8_t **at, uint32_t accessor) {
    gs_emit_restore(at, RDX, &gs_log_cursor);
    gs_emit_load(at, RCX, sizeof *gs_log_cursor, RDX, 0);
    uint8_t *full = gs_emit_skip_if_zero(at);
    gs_emit_sum(at, RCX, RCX, NO_REGISTER, RECORD_SIZE);
    gs_emit_store(at, RCX, sizeof *gs_log_cursor, RDX, 0);
    gs_emit_sum(at, RDX, RDX, RCX, 0);
    gs_emit_constant(at, RCX, accessor);
    gs_emit_store(at, RCX, sizeof(uint64_t), RDX, FIELD(accessor)); /* This clears the detail too. */
    return full;
}

/* The usual case is that nothing is logged, so this part is out of line. It returns to `done`, with the
 * program's %rcx still to be restored. */
static void emit_record(uint8_t **at, const struct gs_decoded *decoded, const struct gs_accessor *accessor,
                        struct gs_allowance allowance, const uint8_t *done) {
    gs_emit_save(at, RAX, &gs_spill.rax);
    gs_emit_save(at, RDX, &gs_spill.rdx);
    if (accessor) {
        gs_emit_load_counter(at, allowance.counter, allowance.width);
        gs_emit_sum(at, RCX, RCX, NO_REGISTER, -1);
        gs_emit_store_counter(at, allowance.counter, allowance.width);
        gs_emit_restore(at, RCX, &gs_spill.rcx);
        gs_emit_address_of(at, RAX, decoded, accessor->operand);
    }
    uint8_t *full = reserve_record(at, allowance.accessor);
    gs_emit_store(at, RAX, sizeof(uint64_t), RDX, FIELD(address));
    if (accessor && (accessor->flags & GS_REPEATS)) {
        gs_emit_restore(at, RCX, &gs_spill.rcx);
        gs_emit_store(at, RCX, sizeof(uint32_t), RDX, FIELD(repeats));
    } else if (accessor && (accessor->flags & GS_ATOMIC)) {
        gs_emit_load(at, RCX, 1, RAX, 0);
        gs_emit_store(at, RCX, 1, RDX, FIELD(before));
        gs_emit_save(at, RDX, &gs_spill.atomic_slot);
    }
    gs_land(full, *at);
    gs_emit_restore(at, RAX, &gs_spill.rax);
    gs_emit_restore(at, RDX, &gs_spill.rdx);
    gs_aim(gs_emit_jump(at), done);
}

/* With no accessor, this logs the mark that the allowance names, each time. */
static void log_access(struct gs_code_space *space, const struct gs_decoded *decoded,
                       const struct gs_accessor *accessor, struct gs_allowance allowance) {
    uint8_t **at = &space->code, *spent = NULL;
    gs_emit_save(at, RCX, &gs_spill.rcx);
    if (accessor) {
        gs_emit_load_counter(at, allowance.counter, allowance.width);
        spent = gs_emit_skip_if_zero(at);
    }
    gs_emit_restore(at, RCX, &gs_log_cursor);
    uint8_t *muted = gs_emit_skip_if_zero(at);
    gs_aim(gs_emit_jump(at), space->data);
    gs_land(muted, *at);
    if (spent)
        gs_land(spent, *at);
    emit_record(&space->data, decoded, accessor, allowance, *at);
    gs_emit_restore(at, RCX, &gs_spill.rcx);
}

/* Returns whether an atomic access may have been logged. */
static bool log_accesses(struct gs_code_space *space, const struct gs_decoded *decoded) {
    bool is_atomic = false;
    for (unsigned i = 0; i < decoded->info.operand_count; i++) {
        struct gs_accessor accessor;
        if (!gs_describe_access(decoded, i, &accessor))
            continue;
        struct gs_allowance allowance =
            gs_cache_add_accessor(accessor, gs_constant_address(decoded, &decoded->operands[i]));
        if (!allowance.accessor)
            continue;
        if ((is_atomic = accessor.flags & GS_ATOMIC))
            gs_emit_clear(&space->code, &gs_spill.atomic_slot);
        log_access(space, decoded, &accessor, allowance);
    }
    return is_atomic;
}

static void log_value_after(uint8_t **at) {
    save_scratch(at);
    gs_emit_restore(at, RCX, &gs_spill.atomic_slot);
    uint8_t *unlogged = gs_emit_skip_if_zero(at);
    gs_emit_load(at, RAX, sizeof(uint64_t), RCX, FIELD(address));
    gs_emit_load(at, RAX, 1, RAX, 0);
    gs_emit_store(at, RAX, 1, RCX, FIELD(after));
    gs_land(unlogged, *at);
    restore_scratch(at);
}

static void translate_branch(struct gs_code_space *space, const struct gs_decoded *decoded, enum gs_flow flow,
                             enum gs_logging logging) {
    uint8_t **at = &space->code;
    bool is_direct = flow != GS_FLOW_RETURN && decoded->operands->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    uintptr_t target = is_direct ? decoded->next_address + decoded->operands->imm.value.s : 0;
    if (is_direct && flow != GS_FLOW_CALL && target <= decoded->address && logging == GS_LOG_ACCESSES)
        gs_machine_count_branch(space, decoded->address);
    if (flow == GS_FLOW_CONDITIONAL) {
        aim_at_block(space, gs_emit_condition(at, decoded), target);
        target = decoded->next_address;
    }
    if (!is_direct && flow != GS_FLOW_RETURN && logging == GS_LOG_OUR_CALLS)
        log_access(space, decoded, NULL, (struct gs_allowance){.accessor = GS_ACCESS_OUR_CALL});
    if (!is_direct)
        save_scratch(at);
    if (flow == GS_FLOW_RETURN)
        gs_emit_pop(at, RCX);
    else if (!is_direct)
        gs_emit_branch_target(at, RCX, decoded);
    if (flow == GS_FLOW_CALL)
        gs_emit_push_word(at, gs_emit_word(&space->data, decoded->next_address));
    if (is_direct) {
        aim_at_block(space, gs_emit_jump(at), target);
        return;
    }
    gs_emit_save(at, RCX, &gs_spill.target);
    gs_emit_jump_by_table(at, space->lookups);
}

uint8_t *gs_machine_translate(struct gs_code_space *space, uintptr_t address, enum gs_logging logging) {
    uint8_t **at = &space->code, *start = *at;
    for (unsigned count = 0; count < MOST_INSTRUCTIONS; count++) {
        struct gs_decoded decoded;
        enum gs_flow flow = gs_decode(address, &decoded);
        if (flow == GS_FLOW_UNKNOWN && !count)
            return NULL;
        if (flow == GS_FLOW_UNKNOWN)
            break;
        int breakpoint = gs_breakpoint_at(address);
        if (breakpoint >= 0)
            gs_emit_trap(at, breakpoint, false);
        bool is_atomic = logging == GS_LOG_ACCESSES && log_accesses(space, &decoded);
        if (flow != GS_FLOW_PLAIN) {
            translate_branch(space, &decoded, flow, logging);
            return start;
        }
        gs_emit_copy(at, &decoded);
        if (is_atomic)
            log_value_after(at);
        if (breakpoint >= 0)
            gs_emit_trap(at, breakpoint, true);
        address = decoded.next_address;
        /* What follows a system call that does not return may be no code at all. */
        if (decoded.info.mnemonic == ZYDIS_MNEMONIC_SYSCALL)
            break;
    }
    aim_at_block(space, gs_emit_jump(at), address);
    return start;
}

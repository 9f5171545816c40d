/* How a thread gets past a breakpoint: by a copy of the instruction that jumps back to the one after it. */
#include "runtime/observe/x86_64/emit.h"

static const int places[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                             REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};

static void jump_to_rcx(uint8_t **at) {
    gs_emit_save(at, RCX, &gs_spill.target);
    gs_emit_restore(at, RCX, &gs_spill.borrowed);
    gs_emit_jump_through(at, &gs_spill.target);
}

static void jump_back(uint8_t **at, uintptr_t address) {
    gs_emit_save(at, RCX, &gs_spill.borrowed);
    gs_emit_constant(at, RCX, address);
    jump_to_rcx(at);
}

static bool describe(struct gs_step *step, const struct gs_decoded *decoded) {
    struct gs_accessor accessor;
    for (unsigned i = 0; i < decoded->info.operand_count; i++) {
        if (!gs_describe_access(decoded, i, &accessor))
            continue;
        const ZydisDecodedOperandMem *memory = &decoded->operands[i].mem;
        uintptr_t constant = gs_constant_address(decoded, &decoded->operands[i]);
        *step =
            (struct gs_step){.address = decoded->address,
                             .next_address = decoded->next_address,
                             .flags = accessor.flags,
                             .size = accessor.size,
                             .operand = {.base = (int8_t)gs_register_number(memory->base),
                                         .index = (int8_t)gs_register_number(memory->index),
                                         .scale = memory->scale,
                                         .displacement = constant ? (int64_t)constant : memory->disp.value}};
        return true;
    }
    return false;
}

bool gs_machine_prepare_step(struct gs_step *step, uintptr_t address, unsigned breakpoint, uint8_t *room) {
    struct gs_decoded decoded;
    enum gs_flow flow = gs_decode(address, &decoded);
    if (flow == GS_FLOW_UNKNOWN || !describe(step, &decoded))
        return false;
    uint8_t **at = &room;
    const void *return_address = gs_emit_word(at, decoded.next_address);
    step->go_on = *at;
    if (flow == GS_FLOW_PLAIN) {
        step->operand.borrowed = gs_emit_copy(at, &decoded);
        jump_back(at, decoded.next_address);
        step->trap_after = *at;
        gs_emit_copy(at, &decoded);
        gs_emit_trap(at, breakpoint, true);
        jump_back(at, decoded.next_address);
    } else {
        step->operand.borrowed = RCX;
        gs_emit_save(at, RCX, &gs_spill.borrowed);
        gs_emit_branch_target(at, RCX, &decoded);
        if (flow == GS_FLOW_CALL)
            gs_emit_push_word(at, return_address);
        jump_to_rcx(at);
    }
    step->end = *at;
    return true;
}

static uint64_t value_of(int number, const ucontext_t *context) {
    return number == NO_REGISTER ? 0 : context->uc_mcontext.gregs[places[number]];
}

void *gs_machine_memory_of(const struct gs_step *step, const ucontext_t *context) {
    if (step->flags & GS_BRANCHES)
        return (void *)value_of(RDI, context);
    return (void *)(value_of(step->operand.base, context) +
                    value_of(step->operand.index, context) * step->operand.scale +
                    step->operand.displacement);
}

void gs_machine_undo_step(const struct gs_step *step, ucontext_t *context) {
    if (step->operand.borrowed != NO_REGISTER)
        context->uc_mcontext.gregs[places[step->operand.borrowed]] = (greg_t)gs_spill.borrowed;
    gs_machine_move_to(context, step->address);
}

uintptr_t gs_machine_position(const ucontext_t *context) {
    return context->uc_mcontext.gregs[REG_RIP];
}

void gs_machine_move_to(ucontext_t *context, uintptr_t address) {
    context->uc_mcontext.gregs[REG_RIP] = (greg_t)address;
}

/* Proves that a loop is a spin: a dry run comes back to the very state that it began in. */
#include "runtime/observe/spins.h"
#include "runtime/observe/x86_64/dry_run.h"
#include "runtime/observe/x86_64/emit.h"

#include <string.h>

#define LONGEST_ROUND 256    /* instructions; enough to look at a flag for each of some thirty workers */
#define COUNT_TRAP UINT8_MAX /* in the place of a breakpoint's number */

struct proof {
    struct gs_dry_state start;
    struct gs_loop loop;
};

/* What follows a count's trap in the code. */
struct __attribute__((packed)) count_trap {
    uintptr_t branch;
    uint16_t *count;
};

static void prove(void *data) {
    struct proof *proof = data;
    struct gs_dry_state state = proof->start;
    uintptr_t last_branch = 0;
    bool is_least = true; /* of the round's states at this position, in the order of memcmp() */
    while (proof->loop.effort++ < LONGEST_ROUND && !gs_is_our_code(state.position)) {
        struct gs_decoded decoded;
        enum gs_flow flow = gs_decode(state.position, &decoded);
        if (flow == GS_FLOW_UNKNOWN || !gs_dry_run(&state, &decoded))
            return;
        bool is_direct = (flow == GS_FLOW_CONDITIONAL || flow == GS_FLOW_JUMP) &&
                         decoded.operands->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
        if (is_direct && state.position <= decoded.address && decoded.address > last_branch)
            last_branch = decoded.address;
        int order = state.position == proof->start.position ? memcmp(&state, &proof->start, sizeof state) : 1;
        is_least &= order >= 0;
        if (order == 0) {
            proof->loop.branch = last_branch;
            proof->loop.is_at_start = is_least && last_branch == state.position;
            return;
        }
    }
}

struct gs_loop gs_machine_examine_loop(const ucontext_t *context, uintptr_t position) {
    struct proof proof = {.start = gs_dry_state_of(context, position)};
    gs_try(prove, &proof);
    return proof.loop;
}

void gs_machine_take_branch(ucontext_t *context, uintptr_t position) {
    struct gs_dry_state state = gs_dry_state_of(context, position);
    struct gs_decoded decoded;
    gs_decode(position, &decoded);
    gs_dry_run(&state, &decoded);
    gs_machine_move_to(context, state.position);
}

void gs_machine_count_branch(struct gs_code_space *space, uintptr_t branch) {
    uint8_t **at = &space->code;
    gs_emit_save(at, RCX, &gs_spill.rcx);
    gs_emit_load_counter(at, &space->branch_count, sizeof space->branch_count);
    gs_emit_sum(at, RCX, RCX, NO_REGISTER, -1);
    gs_emit_store_counter(at, &space->branch_count, sizeof space->branch_count);
    uint8_t *run_out = gs_emit_skip_if_zero(at);
    gs_emit_restore(at, RCX, &gs_spill.rcx);
    uint8_t *usual = gs_emit_jump(at);
    gs_land(run_out, *at);
    gs_emit_restore(at, RCX, &gs_spill.rcx);
    gs_emit_trap(at, COUNT_TRAP, false);
    *at = mempcpy(*at, &(struct count_trap){branch, &space->branch_count}, sizeof(struct count_trap));
    gs_aim(usual, *at);
}

bool gs_machine_read_count_trap(uintptr_t position, uintptr_t *branch, uint16_t **count,
                                uintptr_t *continuation) {
    struct gs_trap trap;
    if (!gs_machine_read_trap(position, &trap) || trap.breakpoint != COUNT_TRAP)
        return false;
    const struct count_trap *details = (const void *)trap.continuation;
    *branch = details->branch;
    *count = details->count;
    *continuation = (uintptr_t)(details + 1);
    return true;
}

/* The calling thread's return addresses, from a private, statically linked copy of libgcc's unwinder. */
#include "runtime/base/runtime.h"

#include <unwind.h>

struct walk {
    struct gs_native_frame *frames;
    size_t count, capacity;
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *data) {
    struct walk *walk = data;
    uintptr_t pc = _Unwind_GetIP(context);
    if (!pc || walk->count == walk->capacity)
        return _URC_END_OF_STACK;
    walk->frames[walk->count++] =
        (struct gs_native_frame){pc, _Unwind_GetCFA(context), gs_slot_of_return_address(context)};
    return _URC_NO_REASON;
}

size_t gs_unwind(struct gs_native_frame *frames, size_t capacity) {
    struct walk walk = {frames, 0, capacity};
    _Unwind_Backtrace(add_frame, &walk);
    return walk.count;
}

static _Unwind_Reason_Code copy_registers(struct _Unwind_Context *frame, void *data) {
    struct gs_context *context = data;
    if (gs_is_our_code(_Unwind_GetIP(frame)))
        return _URC_NO_REASON;
    for (int i = 0; i < GS_REGISTERS; i++)
        if (GS_PRESERVED_REGISTERS >> i & 1)
            context->registers[i] = _Unwind_GetGR(frame, i);
    context->registers[GS_REGISTER_SP] = _Unwind_GetCFA(frame);
    context->registers[GS_REGISTER_PC] = _Unwind_GetIP(frame);
    return _URC_END_OF_STACK;
}

void gs_context_of_caller(struct gs_context *context) {
    _Unwind_Backtrace(copy_registers, context);
}

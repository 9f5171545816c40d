#include "runtime/base/arch.h"

#include <errno.h>
#include <sys/syscall.h>

#define SYSTEM_CALL 0xd4000001u /* svc 0 */
#define NUMBER_REGISTER 8       /* It holds the number of a system call. */
#define STACK_IN_JUMP 13        /* the word of glibc's jmp_buf that has the stack pointer */

/* The offsets are 8 times DWARF's register numbers, and the floating-point state follows those. */
__asm__(".text\n.balign 4\n"
        ".globl gs_context_save\n.hidden gs_context_save\n.type gs_context_save, %function\n"
        "gs_context_save:\n"
        ".cfi_startproc\n"
        "  stp x19, x20, [x0, 152]\n  stp x21, x22, [x0, 168]\n  stp x23, x24, [x0, 184]\n"
        "  stp x25, x26, [x0, 200]\n  stp x27, x28, [x0, 216]\n  stp x29, x30, [x0, 232]\n"
        "  mov x1, sp\n  stp x1, x30, [x0, 248]\n"
        "  stp d8, d9, [x0, 264]\n  stp d10, d11, [x0, 280]\n"
        "  stp d12, d13, [x0, 296]\n  stp d14, d15, [x0, 312]\n"
        "  mrs x1, fpcr\n  str x1, [x0, 328]\n"
        "  mov w0, 0\n  ret\n"
        ".cfi_endproc\n"
        ".globl gs_context_resume\n.hidden gs_context_resume\n.type gs_context_resume, %function\n"
        "gs_context_resume:\n"
        "  ldp x19, x20, [x0, 152]\n  ldp x21, x22, [x0, 168]\n  ldp x23, x24, [x0, 184]\n"
        "  ldp x25, x26, [x0, 200]\n  ldp x27, x28, [x0, 216]\n  ldr x29, [x0, 232]\n"
        "  ldp x1, x30, [x0, 248]\n  mov sp, x1\n"
        "  ldp d8, d9, [x0, 264]\n  ldp d10, d11, [x0, 280]\n"
        "  ldp d12, d13, [x0, 296]\n  ldp d14, d15, [x0, 312]\n"
        "  ldr x1, [x0, 328]\n  msr fpcr, x1\n"
        "  mov w0, 1\n  ret\n");

const uint32_t gs_rseq_signature = 0xd428bc00;

void gs_context_from_signal(struct gs_context *context, const ucontext_t *signal_context) {
    const mcontext_t *machine = &signal_context->uc_mcontext;
    for (int i = 0; i <= GS_REGISTER_LINK; i++)
        context->registers[i] = machine->regs[i];
    context->registers[GS_REGISTER_SP] = machine->sp;
    context->registers[GS_REGISTER_PC] = machine->pc;
}

/* Each function chooses where in its frame it saves the link register. The unwinder has no call that tells
 * where, but its context begins with the address at which it found each register. */
uintptr_t *gs_slot_of_return_address(struct _Unwind_Context *frame) {
    return ((uintptr_t **)frame)[GS_REGISTER_LINK];
}

long gs_syscall6(long number, long a, long b, long c, long d, long e, long f) {
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
}

long gs_raw_fork(unsigned long flags, int *child_tid) {
    return gs_syscall(SYS_clone, flags, 0, 0, 0, child_tid);
}

static bool is_system_call(uintptr_t address) {
    return *(const uint32_t *)address == SYSTEM_CALL;
}

/* The result of a call takes the place of its first argument. So a call that has failed with EINTR can be
 * made again only with the argument that the supervisor saw, and the stack pointer tells that it saw this
 * call. */
bool gs_restart_system_call(ucontext_t *signal_context, long number, struct gs_sleep seen,
                            struct gs_interrupted_call *call) {
    mcontext_t *machine = &signal_context->uc_mcontext;
    long *r = (long *)machine->regs;
    if (r[NUMBER_REGISTER] != number || machine->sp != seen.stack_pointer)
        return false;
    bool restarts = r[0] != -EINTR;
    if (!restarts && number != SYS_restart_syscall && is_system_call(machine->pc - sizeof(uint32_t))) {
        machine->pc -= sizeof(uint32_t);
        r[0] = (long)seen.first_argument;
    }
    if (!is_system_call(machine->pc))
        return false;
    *call = (struct gs_interrupted_call){number, {r[0], r[1], r[2], r[3], r[4], r[5]}, restarts};
    return true;
}

void gs_interrupt_system_call(ucontext_t *signal_context) {
    signal_context->uc_mcontext.pc += sizeof(uint32_t);
    signal_context->uc_mcontext.regs[0] = -EINTR;
}

/* glibc mixes the stack pointer with a guard that it keeps to itself. A buffer of our own gives that away. */
uintptr_t gs_stack_of_jump(const jmp_buf buffer) {
    jmp_buf own;
    uintptr_t own_stack;
    (void)_setjmp(own);
    __asm__ volatile("mov %0, sp" : "=r"(own_stack));
    return buffer->__jmpbuf[STACK_IN_JUMP] ^ own->__jmpbuf[STACK_IN_JUMP] ^ own_stack;
}

void gs_cpu_relax(void) {
    __asm__ volatile("yield");
}

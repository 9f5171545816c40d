#include "runtime/base/arch.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

/* The offsets are 8 times DWARF's register numbers. */
__asm__(".text\n"
        ".globl gs_context_save\n.hidden gs_context_save\n.type gs_context_save, @function\n"
        "gs_context_save:\n"
        ".cfi_startproc\n"
        "  mov %rbx, 24(%rdi)\n  mov %rbp, 48(%rdi)\n"
        "  lea 8(%rsp), %rax\n  mov %rax, 56(%rdi)\n"
        "  mov %r12, 96(%rdi)\n  mov %r13, 104(%rdi)\n  mov %r14, 112(%rdi)\n  mov %r15, 120(%rdi)\n"
        "  mov (%rsp), %rax\n  mov %rax, 128(%rdi)\n"
        "  stmxcsr 136(%rdi)\n  fnstcw 140(%rdi)\n"
        "  xor %eax, %eax\n  ret\n"
        ".cfi_endproc\n"
        ".globl gs_context_resume\n.hidden gs_context_resume\n.type gs_context_resume, @function\n"
        "gs_context_resume:\n"
        "  mov 24(%rdi), %rbx\n  mov 48(%rdi), %rbp\n  mov 56(%rdi), %rsp\n"
        "  mov 96(%rdi), %r12\n  mov 104(%rdi), %r13\n  mov 112(%rdi), %r14\n  mov 120(%rdi), %r15\n"
        "  ldmxcsr 136(%rdi)\n  fldcw 140(%rdi)\n"
        "  mov $1, %eax\n  jmp *128(%rdi)\n");

const uint32_t gs_rseq_signature = 0x53053053;

void gs_context_from_signal(struct gs_context *context, const ucontext_t *signal_context) {
    static const int source[GS_REGISTERS] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                             REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                             REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    for (int i = 0; i < GS_REGISTERS; i++)
        context->registers[i] = signal_context->uc_mcontext.gregs[source[i]];
}

uintptr_t *gs_slot_of_return_address(struct _Unwind_Context *frame) {
    return (uintptr_t *)_Unwind_GetCFA(frame) - 1;
}

long gs_syscall6(long number, long a, long b, long c, long d, long e, long f) {
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

long gs_raw_fork(unsigned long flags, int *child_tid) {
    return gs_syscall(SYS_clone, flags, 0, 0, child_tid);
}

bool gs_restart_system_call(ucontext_t *signal_context, long number, struct gs_sleep seen,
                            struct gs_interrupted_call *call) {
    (void)seen; /* The registers still hold all arguments. */
    static const unsigned char instruction[] = {0x0f, 0x05};
    greg_t *r = signal_context->uc_mcontext.gregs;
    /* The instruction leaves its return address in rcx, which tells a call from code that looks like one. */
    bool restarts = r[REG_RAX] != -EINTR;
    if (!restarts && r[REG_RCX] == r[REG_RIP] && number != SYS_restart_syscall) {
        r[REG_RIP] -= sizeof instruction;
        r[REG_RAX] = number;
    }
    if (r[REG_RAX] != number || r[REG_RCX] != r[REG_RIP] + (greg_t)sizeof instruction ||
        memcmp((const void *)r[REG_RIP], instruction, sizeof instruction) != 0)
        return false;
    *call = (struct gs_interrupted_call){
        number, {r[REG_RDI], r[REG_RSI], r[REG_RDX], r[REG_R10], r[REG_R8], r[REG_R9]}, restarts};
    return true;
}

void gs_interrupt_system_call(ucontext_t *signal_context) {
    greg_t *r = signal_context->uc_mcontext.gregs;
    r[REG_RIP] = r[REG_RCX];
    r[REG_RAX] = -EINTR;
}

/* glibc keeps the stack pointer in the seventh word, mixed with the thread's pointer guard and rotated
 * left. */
uintptr_t gs_stack_of_jump(const jmp_buf buffer) {
    uintptr_t guard, mangled = buffer->__jmpbuf[6];
    __asm__("mov %%fs:0x30, %0" : "=r"(guard));
    return (mangled >> 17 | mangled << 47) ^ guard;
}

void gs_cpu_relax(void) {
    __builtin_ia32_pause();
}

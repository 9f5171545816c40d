/* All that is particular to the processor. One file implements it for each. */
#ifndef GS_ARCH_H
#define GS_ARCH_H

#include "protocol/records.h"

#include <setjmp.h>
#include <ucontext.h>

struct gs_context {
    uint64_t registers[GS_REGISTERS]; /* only those that a call preserves are meaningful */
    uint32_t float_control[2];
};

#define GS_PRESERVED_REGISTERS \
    0xf048 /* by a call, beside the stack pointer: a bit for rbx, rbp and r12 to r15 */

/* Returns 0, and 1 when gs_context_resume() comes back to it. The signal mask is not touched. */
__attribute__((returns_twice)) int gs_context_save(struct gs_context *context);
_Noreturn void gs_context_resume(const struct gs_context *context);
void gs_context_from_signal(struct gs_context *context, const ucontext_t *signal_context);

/* A system call that goes through no wrapper, is no cancellation point and leaves errno alone.
 * A failure is the negated error number. */
long gs_syscall6(long number, long a, long b, long c, long d, long e, long f);
#define GS_SYSCALL_(n, a, b, c, d, e, f, ...) \
    gs_syscall6(n, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define gs_syscall(...) GS_SYSCALL_(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

/* clone() with no new stack; `child_tid` is as for CLONE_CHILD_SETTID. */
long gs_raw_fork(unsigned long flags, int *child_tid);

/* The system call that a signal interrupted, as seen from its handler. */
struct gs_interrupted_call {
    long number, arguments[6];
    bool restarts; /* the kernel makes it again after a handler that has SA_RESTART */
};

/* If the signal broke into the system call `number`, arranges that it is made again when the handler
 * returns, describes it, and returns true. */
bool gs_restart_system_call(ucontext_t *signal_context, long number, struct gs_interrupted_call *call);

/* Undoes that, so that the call fails with EINTR. */
void gs_interrupt_system_call(ucontext_t *signal_context);

/* The stack pointer that longjmp() would restore from this buffer. */
uintptr_t gs_stack_of_jump(const jmp_buf buffer);

void gs_cpu_relax(void);

/* Our breakpoints raise this signal. It is not the debugger's, so gdb can follow a replay. */
#define GS_BREAKPOINT_SIGNAL SIGILL

#endif

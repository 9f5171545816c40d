/* All that is particular to the processor. One file implements it for each. */
#ifndef GS_ARCH_H
#define GS_ARCH_H

#include "protocol/channel.h"

#include <setjmp.h>
#include <ucontext.h>
#include <unwind.h>

struct gs_context {
    uint64_t registers[GS_REGISTERS]; /* only those that a call preserves are meaningful */
    uint64_t float_state[GS_FLOAT_WORDS];
};

/* Returns 0, and 1 when gs_context_resume() comes back to it. The signal mask is not touched. */
__attribute__((returns_twice)) int gs_context_save(struct gs_context *context);
_Noreturn void gs_context_resume(const struct gs_context *context);
void gs_context_from_signal(struct gs_context *context, const ucontext_t *signal_context);

/* Where on the stack the address is kept at which this frame goes on. gs_plain_address() reads it. */
uintptr_t *gs_slot_of_return_address(struct _Unwind_Context *frame);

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
bool gs_restart_system_call(ucontext_t *signal_context, long number, struct gs_sleep seen,
                            struct gs_interrupted_call *call);

/* Undoes that, so that the call fails with EINTR. */
void gs_interrupt_system_call(ucontext_t *signal_context);

/* The stack pointer that longjmp() would restore from this buffer. */
uintptr_t gs_stack_of_jump(const jmp_buf buffer);

void gs_cpu_relax(void);

/* The signature with which glibc registers a thread's restartable sequences. */
extern const uint32_t gs_rseq_signature;

/* Our breakpoints raise this signal. It is not the debugger's, so gdb can follow a replay. */
#define GS_BREAKPOINT_SIGNAL SIGILL

#endif

// A futex call that bypasses libc, as libgomp's do.
#ifndef INLINE_FUTEX_H
#define INLINE_FUTEX_H

#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>

// It has no timeout. Returns the kernel's result: a negated errno on failure.
static inline long inline_futex(atomic_int *word, long operation, long value) {
#ifdef __aarch64__
    register long result __asm__("x0") = (long)word, x1 __asm__("x1") = operation, x2 __asm__("x2") = value;
    register long timeout __asm__("x3") = 0, number __asm__("x8") = SYS_futex;
    __asm__ volatile("svc 0" : "+r"(result) : "r"(x1), "r"(x2), "r"(timeout), "r"(number) : "memory");
#else
    long result = SYS_futex;
    __asm__ volatile("xor %%r10d, %%r10d; syscall"
                     : "+a"(result)
                     : "D"(word), "S"(operation), "d"(value)
                     : "rcx", "r10", "r11", "cc", "memory");
#endif
    return result;
}

#endif

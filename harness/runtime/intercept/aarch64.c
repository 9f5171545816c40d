#include "runtime/intercept/arch.h"

bool gs_wrap_own_system_call(long number, const long *arguments, long *result) {
    (void)number, (void)arguments, (void)result;
    return false;
}

/* GCC has no naked functions here. Where branch targets are checked, "hint 34" marks one for a call, and a
 * jump through x16 may land on such a mark. */
__asm__(".text\n.balign 4\n"
        ".globl dlsym\n.type dlsym, %function\n"
        "dlsym:\n"
        ".cfi_startproc\n"
        "  hint 34\n"
        "  stp x29, x30, [sp, -32]!\n .cfi_def_cfa_offset 32\n .cfi_offset 29, -32\n .cfi_offset 30, -24\n"
        "  mov x29, sp\n  stp x0, x1, [sp, 16]\n"
        "  mov x2, x30\n  bl gs_choose_lookup\n  mov x16, x0\n"
        "  ldp x0, x1, [sp, 16]\n"
        "  ldp x29, x30, [sp], 32\n .cfi_def_cfa_offset 0\n .cfi_restore 29\n .cfi_restore 30\n"
        "  br x16\n"
        ".cfi_endproc\n"
        ".size dlsym, . - dlsym\n");

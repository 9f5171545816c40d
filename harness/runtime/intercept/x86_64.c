#include "runtime/base/runtime.h"
#include "runtime/intercept/arch.h"

#include <dlfcn.h>
#include <time.h>
#include <unistd.h>

bool gs_wrap_own_system_call(long number, const long *arguments, long *result) {
    if (number == SYS_time)
        *result = time((void *)arguments[0]);
    else if (number == SYS_alarm)
        *result = alarm(arguments[0]);
    return number == SYS_time || number == SYS_alarm;
}

GS_EXPORT __attribute__((naked)) void *dlsym(__attribute__((unused)) void *handle,
                                             __attribute__((unused)) const char *name) {
    __asm__("mov (%rsp), %rdx\n"
            "push %rdi\n .cfi_adjust_cfa_offset 8\n"
            "push %rsi\n .cfi_adjust_cfa_offset 8\n"
            "push %rdx\n .cfi_adjust_cfa_offset 8\n"
            "call gs_choose_lookup\n"
            "pop %rdx\n .cfi_adjust_cfa_offset -8\n"
            "pop %rsi\n .cfi_adjust_cfa_offset -8\n"
            "pop %rdi\n .cfi_adjust_cfa_offset -8\n"
            "jmp *%rax\n");
}

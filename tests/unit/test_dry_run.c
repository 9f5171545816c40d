/* Compares dry runs with what the processor does. A mistake there could make a loop that ends look like a
 * spin.
 */
#include "runtime/observe/x86_64/dry_run.h"
#include "unit.h"

#include <string.h>

enum {
    CARRY = 1 << 0,
    ZERO = 1 << 6,
    SIGN = 1 << 7,
    OVERFLOW = 1 << 11,
    ALL = CARRY | ZERO | SIGN | OVERFLOW
};

struct sample {
    const char *text;
    const uint8_t *code;
    uint64_t defined_flags;
};

/* Each sample is a function of one instruction. They use only %rax, %rcx, and the word that %rdx points to.
 */
// clang-format off
#define SAMPLES(X)                                                                               \
    X("add %ecx, %eax", ALL) X("add %cl, %ah", ALL) X("add $-3, %rax", ALL)                      \
    X("sub %cx, %ax", ALL) X("sub (%rdx), %rax", ALL) X("cmp %cl, (%rdx)", ALL)                  \
    X("cmpl $-1, (%rdx)", ALL) X("test %eax, %ecx", ALL) X("and $-16, %eax", ALL)                \
    X("lock orq $0, (%rdx)", ALL) X("xor %rcx, %rax", ALL) X("inc %al", ALL)                     \
    X("decl (%rdx)", ALL) X("shl %eax", ALL) X("shr %rax", ALL)                                  \
    X("sar %ax", ALL) X("shl $7, %rax", ALL & ~OVERFLOW) X("shr $3, %al", ALL & ~OVERFLOW)       \
    X("sar $31, %eax", ALL & ~OVERFLOW) X("mov %ecx, %eax", ALL) X("mov $-2, %eax", ALL)         \
    X("mov %ch, %al", ALL) X("mov %ecx, (%rdx)", ALL) X("movzbl 1(%rdx), %eax", ALL)             \
    X("movswq %cx, %rax", ALL) X("movslq (%rdx), %rax", ALL) X("cltq", ALL)                      \
    X("lea -8(%rax,%rcx,4), %eax", ALL) X("xchg %al, (%rdx)", ALL) X("xchg %eax, %ecx", ALL)     \
    X("lock cmpxchg %ecx, (%rdx)", ALL) X("cmovl %ecx, %eax", ALL) X("cmovae (%rdx), %rax", ALL) \
    X("seto %al", ALL) X("setb %al", ALL) X("setne %al", ALL)                                    \
    X("seta %al", ALL) X("sets %al", ALL) X("setge %al", ALL)                                    \
    X("setle %al", ALL) X("pause", ALL) X("nopw 0(%rax,%rax,1)", ALL)
// clang-format on

#define ASSEMBLE(text, flags) text "\n ret\n .balign 16\n"
__asm__(".text\n .balign 16\n samples:\n" SAMPLES(ASSEMBLE));
extern const uint8_t samples[][16];

static const uint64_t values[] = {0,          1,
                                  0x7f,       0x80,
                                  0x8000,     0x7fffffff,
                                  0x80000000, 0x123456789abcdef0,
                                  INT64_MAX,  (uint64_t)INT64_MIN,
                                  UINT64_MAX};
static const uint64_t flag_sets[] = {0, CARRY, ZERO, SIGN, OVERFLOW, ALL};

/* The samples have no operand that is relative to the instruction. */
uintptr_t gs_constant_address(const struct gs_decoded *decoded, const ZydisDecodedOperand *operand) {
    (void)decoded, (void)operand;
    return 0;
}

static void really_run(struct gs_dry_state *state) {
    uint64_t *registers = state->registers;
    __asm__ volatile(
        "lea -128(%%rsp), %%rsp\n push %2\n popf\n call *%4\n pushf\n pop %2\n lea 128(%%rsp), %%rsp"
        : "+a"(registers[RAX]), "+c"(registers[RCX]), "+r"(state->flags)
        : "d"(registers[RDX]), "r"(state->position)
        : "cc", "memory");
}

static void compare(const struct sample *sample, const struct gs_decoded *decoded, struct gs_dry_state start,
                    uint64_t word) {
    uint64_t memory = word;
    start.registers[RDX] = (uintptr_t)&memory;
    struct gs_dry_state dry = start, real = start;
    bool changes_nothing = gs_dry_run(&dry, decoded);
    assert_int_equal(memory, word);
    really_run(&real);
    bool agrees = memcmp(dry.registers, real.registers, sizeof dry.registers) == 0 &&
                  !((dry.flags ^ real.flags) & sample->defined_flags);
    if (changes_nothing != (memory == word) || (changes_nothing && !agrees))
        fail_msg("%s with rax %lx, rcx %lx, memory %lx and flags %lx", sample->text, start.registers[RAX],
                 start.registers[RCX], word, start.flags);
}

static void compare_on_all_values(const struct sample *sample) {
    ZydisDecoder decoder;
    struct gs_decoded decoded = {.address = (uintptr_t)sample->code};
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    assert_true(ZYAN_SUCCESS(
        ZydisDecoderDecodeFull(&decoder, sample->code, sizeof *samples, &decoded.info, decoded.operands)));
    const size_t count = GS_LENGTH(values);
    for (size_t i = 0; i < count * count * count * GS_LENGTH(flag_sets); i++) {
        struct gs_dry_state start = {
            .registers = {[RAX] = values[i % count], [RCX] = values[i / count % count]},
            .position = decoded.address,
            .flags = flag_sets[i / count / count / count]};
        compare(sample, &decoded, start, values[i / count / count % count]);
    }
}

TEST(agrees_with_the_processor) {
    size_t index = 0;
#define COMPARE(text, flags) compare_on_all_values(&(struct sample){text, samples[index++], flags});
    SAMPLES(COMPARE)
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_the_processor)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

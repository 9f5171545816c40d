// Computes a digest on two threads with many kinds of instruction, and appends it to the file that the
// argument names, with the order in which the threads drew their tickets. Only those tickets are shared, and
// they are drawn last: a profile that shows their conflict has run all the rest in translated code.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <csetjmp>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

static std::atomic<int> tickets;
static thread_local uint64_t digest;
extern "C" {
uint64_t constant = 0x0123456789abcdef;
}

static void mix(uint64_t value) {
    digest = (digest ^ value) * 0x100000001b3;
}

static void odd_instructions() {
    uint64_t words[8] = {1, 2, 3, 4, 5, 6, 7, 8}, copy[8], sum = 0, count = 8, *from = words, *to = copy;
    __asm__ volatile("rep movsq" : "+S"(from), "+D"(to), "+c"(count)::"memory");
    // The carry lives across accesses, and the counter and the address are the registers that a record needs.
    count = 8;
    __asm__ volatile("stc\n1: adc -8(%%rax,%%rcx,8), %%rdx\n loop 1b\n jrcxz 2f\n not %%rdx\n2:"
                     : "+d"(sum), "+c"(count)
                     : "a"(copy)
                     : "cc", "memory");
    mix(sum);
    // Relative operands, in instructions that use the registers which a copy would borrow first.
    uint64_t first = 3, second = 5;
    __asm__ volatile("add constant(%%rip), %%rsi\n imul $7, constant(%%rip), %%rdi"
                     : "+S"(first), "+D"(second)::"cc");
    mix(first ^ second);
    // The red zone and a vector register live across a jump to code that has not run before.
    __asm__ volatile("lea -256(%%rsp), %%rsp\n movq $42, -8(%%rsp)\n movq constant(%%rip), %%xmm0\n"
                     "lea 1f(%%rip), %%rax\n jmp *%%rax\n1: movq %%xmm0, %0\n add -8(%%rsp), %0\n"
                     "lea 256(%%rsp), %%rsp"
                     : "=r"(sum)::"rax", "xmm0", "cc");
    mix(sum);
}

static void library_calls() {
    std::map<std::string, double> table;
    std::vector<long double> values;
    char text[64];
    for (int i = 1; i < 200; i++) {
        snprintf(text, sizeof text, "%.9g", std::sin(i) * std::exp(i / 40.0));
        table[text] = strtod(text, nullptr);
        values.push_back(sqrtl(i * 7919 % 211));
    }
    std::sort(values.begin(), values.end());
    for (auto &[key, value] : table)
        mix(std::hash<std::string>()(key) + (int64_t)(value * 1e6));
    for (long double value : values)
        mix((uint64_t)(value * 1e9));
    std::string large(100000, 'x');
    memmove(&large[3], "needle", 6);
    mix(strstr(large.c_str(), "needle") - large.c_str() + strlen(large.c_str()));
}

static void unusual_flow() {
    try {
        mix(std::stoi("none"));
    } catch (const std::invalid_argument &error) {
        mix(strlen(error.what()));
    }
    std::jmp_buf buffer;
    if (!setjmp(buffer))
        std::longjmp(buffer, 1);
}

static void work(uint64_t *result, int *order) {
    odd_instructions();
    library_calls();
    unusual_flow();
    *result = digest;
    for (int i = 0; i < 4; i++)
        *order |= 1 << tickets++;
}

int main(int, char **words) {
    uint64_t results[2];
    int orders[2] = {};
    std::thread first(work, &results[0], &orders[0]), second(work, &results[1], &orders[1]);
    first.join();
    second.join();
    FILE *log = fopen(words[1], "a");
    fprintf(log, "%016lx%016lx %02x\n", results[0], results[1], orders[0]);
    fclose(log);
}

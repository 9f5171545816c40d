// Correct programs that do what a translator or a breakpoint could break. The argument chooses one. Each also
// counts with an atomic instruction, which gives the search a conflict to try.
#include "../c/check.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

static atomic_int counter, handled;
static _Thread_local sigjmp_buf escape;

__attribute__((noinline)) static void count(void) {
    counter++;
}

static void jit(void) {
    unsigned char code[] = {0xb8, 0, 0, 0, 0, 0xc3}; // mov $n, %eax; ret
    void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int n = 1; n < 4; n++) {
        code[1] = n;
        CHECK(((int (*)(void))memcpy(page, code, sizeof code))() == n);
    }
    munmap(page, 4096);
}

extern const char after_trap[];

static void on_trap(UNUSED int signal, UNUSED siginfo_t *info, void *context) {
    CHECK(((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] == (greg_t)after_trap);
    handled++;
}

__attribute__((noinline)) static void trap(void) {
    int before = handled;
    OK(sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL));
    __asm__ volatile("int3\nafter_trap:" ::: "memory");
    CHECK(handled > before);
}

static void on_illegal(UNUSED int signal) {
    count();
    counter--;
    siglongjmp(escape, 1);
}

// As a library does that probes for the processor's features.
static void illegal(void) {
    struct sigaction action = {.sa_handler = on_illegal};
    sigfillset(&action.sa_mask);
    OK(sigaction(SIGILL, &action, NULL));
    if (!sigsetjmp(escape, 1)) {
        __asm__ volatile(".byte 0x06");
        abort();
    }
}

static unsigned code_of_count(void) {
    unsigned sum = 0;
    for (int i = 0; i < 8; i++)
        sum = sum * 31 + ((const volatile unsigned char *)count)[i];
    return sum;
}

static unsigned first_sum;

static void checksum(void) {
    CHECK(code_of_count() == first_sum);
}

static void spin_lock(void) {
    static atomic_flag lock;
    static volatile int inside;
    while (atomic_flag_test_and_set(&lock))
        continue;
    CHECK(++inside == 1);
    inside--;
    atomic_flag_clear(&lock);
}

static void child(void) {
    int status;
    pid_t pid = fork();
    if (pid == 0) {
        count();
        _exit(7);
    }
    CHECK(waitpid(pid, &status, 0) == pid && WIFEXITED(status) && WEXITSTATUS(status) == 7);
}

static void unload(void) {
    void *library = dlopen("libm.so.6", RTLD_NOW);
    double (*root)(double) = (double (*)(double))dlsym(library, "cbrt");
    CHECK(root(8) == 2);
    OK(dlclose(library));
}

static void *work(void *oddity) {
    count();
    sched_yield();
    ((void (*)(void))oddity)();
    count();
    sched_yield();
    count();
    return NULL;
}

int main(UNUSED int count_of_words, char **words) {
    static const struct {
        const char *name;
        void (*function)(void);
    } all[] = {{"jit", jit},           {"trap", trap},           {"illegal", illegal},
               {"checksum", checksum}, {"spin-lock", spin_lock}, {"child", child},
               {"unload", unload}};
    size_t chosen = 0;
    while (strcmp(all[chosen].name, words[1]) != 0)
        chosen++;
    first_sum = code_of_count();
    pthread_t first = spawn(work, all[chosen].function), second = spawn(work, all[chosen].function);
    join(first);
    join(second);
    CHECK(counter == 6);
}

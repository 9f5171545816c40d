// Races with no lock, system call or other scheduling point inside their windows. The argument chooses one,
// and -DFIXED corrects them all.
#include "../c/check.h"

#include <signal.h>
#include <string.h>

#ifdef FIXED
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
#define LOCKED(statement) (pthread_mutex_lock(&mutex), statement, pthread_mutex_unlock(&mutex))
#else
#define LOCKED(statement) statement
#endif

static long counter;
static volatile long *volatile squares;
static char *volatile name;
static volatile size_t name_size = 64;

// One instruction, so only a stop inside it can lose an update.
static void increment(void) {
    __asm__ volatile("addq $1, %0" : "+m"(counter));
}

static void *count(UNUSED void *argument) {
    LOCKED(increment());
    return NULL;
}

static void *count_with_signals_blocked(void *argument) {
    sigset_t all;
    sigfillset(&all);
    OK(pthread_sigmask(SIG_BLOCK, &all, NULL));
    sched_yield();
    return count(argument);
}

static void fill_squares(void) {
    if (squares)
        return;
    squares = calloc(16, sizeof *squares);
    for (long i = 0; i < 16; i++)
        squares[i] = i * i;
}

static void *square(UNUSED void *argument) {
    LOCKED(fill_squares());
    CHECK(squares[15] == 225);
    return NULL;
}

// Both the read and the free are in libc.
static void copy_and_replace_name(void) {
    char copy[64], *fresh = memset(malloc(64), 'a', 64);
    memcpy(copy, name, name_size);
    CHECK(copy[0] == 'a' && copy[63] == 'a');
    free(__atomic_exchange_n(&name, fresh, __ATOMIC_SEQ_CST));
}

static void *rename_it(UNUSED void *argument) {
    LOCKED(copy_and_replace_name());
    return NULL;
}

static void forget_squares(void) {
    if (squares)
        counter += squares[0];
    squares = NULL;
}

static void *forget(UNUSED void *argument) {
    LOCKED(forget_squares());
    return NULL;
}

int main(UNUSED int count_of_words, char **words) {
    void *(*work)(void *) = strcmp(words[1], "count") == 0    ? count
                            : strcmp(words[1], "masked") == 0 ? count_with_signals_blocked
                            : strcmp(words[1], "lazy") == 0   ? square
                            : strcmp(words[1], "free") == 0   ? rename_it
                                                              : forget;
    name = memset(malloc(64), 'a', 64);
    if (work == forget)
        fill_squares();
    pthread_t first = spawn(work, NULL), second = spawn(work, NULL);
    join(first);
    join(second);
    CHECK(counter == (work == count || work == count_with_signals_blocked ? 2 : 0));
}

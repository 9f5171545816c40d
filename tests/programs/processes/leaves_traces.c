/* Each run writes a line about the state that it finds, and then changes that state in the way that its
 * argument names. The line begins with whether the run's memory is borrowed. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIZE (256 << 10)
#define WRITABLE (PROT_READ | PROT_WRITE)
#define LENDERS_OWN_MEMORY ((void *)0x248000000000)

enum { FILLED, OTHER, BLANK, WIPED, READ_ONLY, FROM_FILE, READ_ONLY_FILE, AREAS };
static char *areas[AREAS], data[SIZE] = {1}, bss[SIZE];
static _Thread_local int local;

static char *map(void *address, int protection, int fd) {
    return mmap(address, SIZE, protection,
                MAP_PRIVATE | (fd < 0 ? MAP_ANONYMOUS : 0) | (address ? MAP_FIXED : 0), fd, 0);
}

static uint64_t digest(const char *bytes) {
    uint64_t sum = 0;
    for (size_t i = 0; i < SIZE; i += 512)
        sum = 31 * sum + (unsigned char)bytes[i];
    return sum;
}

static void set_up(void) {
    int file = memfd_create("contents", 0);
    memset(bss, 7, SIZE / 2);
    if (write(file, bss, SIZE) != SIZE)
        exit(2);
    for (int i = 0; i < AREAS; i++) {
        areas[i] = map(NULL, WRITABLE, i < FROM_FILE ? -1 : file);
        if (i != BLANK && i < FROM_FILE)
            memset(areas[i], i + 1, SIZE);
    }
    close(file);
    madvise(areas[WIPED], SIZE, MADV_WIPEONFORK);
    mprotect(areas[READ_ONLY], SIZE, PROT_READ);
    mprotect(areas[READ_ONLY_FILE], SIZE, PROT_READ);
}

static void describe(void) {
    FILE *log = fopen("states", "a");
    struct sigaction action;
    stack_t stack;
    sigaction(SIGUSR1, NULL, &action);
    sigaltstack(NULL, &stack);
    fprintf(log, "%d %d %d %d %o %p", msync(LENDERS_OWN_MEMORY, 1, MS_ASYNC) == 0, fileno(log), local,
            action.sa_handler == SIG_IGN, umask(0), stack.ss_sp);
    fprintf(log, " %p %p %p %lx %lx", sbrk(0), malloc(1), map(NULL, PROT_NONE, -1), digest(data),
            digest(bss));
    for (int i = 0; i < AREAS; i++)
        fprintf(log, " %lx", digest(areas[i]));
    fprintf(log, "\n");
    fflush(log);
}

static void *stay(void *unused) {
    (void)unused;
    char *block = calloc(1, 100);
    pause();
    return block;
}

static void overwrite(char *bytes) {
    memset(bytes, 'x', SIZE);
}

static void overwrite_protected(char *bytes) {
    mprotect(bytes, SIZE, WRITABLE);
    overwrite(bytes);
    mprotect(bytes, SIZE, PROT_READ);
}

static void change(const char *way) {
    pthread_t thread;
    if (strcmp(way, "writes") == 0) {
        char *all[] = {data, bss, areas[FILLED], areas[BLANK], areas[WIPED], areas[FROM_FILE]};
        for (size_t i = 0; i < sizeof all / sizeof *all; i++)
            overwrite(all[i]);
        overwrite_protected(areas[READ_ONLY_FILE]);
        mprotect(areas[FILLED], SIZE, PROT_NONE);
    } else if (strcmp(way, "grows") == 0) {
        overwrite(sbrk(SIZE));
        overwrite(map(NULL, WRITABLE, -1));
        pthread_create(&thread, NULL, stay, NULL);
        usleep(1);
    } else if (strcmp(way, "unprotects") == 0) {
        overwrite_protected(areas[READ_ONLY]);
    } else if (strcmp(way, "drops") == 0) {
        madvise(areas[FILLED], SIZE, MADV_DONTNEED);
    } else if (strcmp(way, "replaces") == 0) {
        local = (int)digest(map(areas[FILLED], WRITABLE, -1));
    } else if (strcmp(way, "moves") == 0) {
        mremap(areas[OTHER], SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, areas[FILLED]);
    } else if (strcmp(way, "forks") == 0) {
        overwrite(areas[FILLED]);
        if (fork() == 0)
            pause();
    }
    local++;
    signal(SIGUSR1, SIG_IGN);
}

static void *nothing(void *unused) {
    return unused;
}

int main(int count, char **arguments) {
    pthread_t first;
    set_up();
    pthread_create(&first, NULL, nothing, NULL); /* The snapshot is taken here. */
    pthread_join(first, NULL);
    describe();
    change(arguments[count - 1]);
    return strcmp(arguments[count - 1], "minds") == 0 && msync(LENDERS_OWN_MEMORY, 1, MS_ASYNC) == 0;
}

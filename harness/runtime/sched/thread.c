#include "runtime/sched/thread.h"

#include "runtime/base/real.h"
#include "runtime/sched/sched.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define LISTENING_LIMIT GS_SECOND /* real time; bounds the waits in listen() and await_listener() */
#define THREAD_END_LIMIT (200 * GS_MILLISECOND) /* real time; see await_ended_thread() */
#define THREAD_REMOVAL_LIMIT (2 * GS_SECOND)    /* real time; see gs_await_removal_of_ended_threads() */
#define ENDED_THREADS_KEPT 256                  /* Those that ended before these are long gone. */

struct gs_thread_list gs_threads = TAILQ_HEAD_INITIALIZER(gs_threads);
unsigned gs_thread_count;
GS_THREAD_LOCAL struct gs_thread *gs_self;

static struct gs_thread *table;
/* Signal stacks are mapped as threads need them, so as to take little from a limit on address space. */
#define STACKS_AT_A_TIME 16
static char *signal_stacks[GS_MAX_THREADS / STACKS_AT_A_TIME];
static struct gs_thread_list spare = TAILQ_HEAD_INITIALIZER(spare);
static unsigned table_used;
static atomic_flag table_lock; /* matters in chaos mode only */
static size_t tid_offset;
static int *ending_tid;
static pid_t ended_tids[ENDED_THREADS_KEPT]; /* The kernel may still list these. */
static unsigned ended_count;
/* A thread that has just given up the turn, and is about to sleep on the program's futex. */
static struct gs_thread *new_listener;

static void lock_table(void) {
    while (atomic_flag_test_and_set(&table_lock))
        gs_syscall(SYS_sched_yield);
}

/* The id of a thread's processor clock is made from its kernel id. So we ask for the clock of a made-up
 * thread in whose record each word holds its own number. */
static size_t find_tid_offset(void) {
    _Alignas(64) int record[1024];
    clockid_t clock;
    for (size_t i = 0; i < GS_LENGTH(record); i++)
        record[i] = (int)i;
    if (GS_REAL(pthread_getcpuclockid)((pthread_t)record, &clock) != 0)
        gs_refuse(125, "the program's C library is not glibc 2.28 or newer");
    return (size_t) ~(clock >> 3) * sizeof *record;
}

void gs_threads_init(void) {
    atomic_flag_clear(&table_lock);
    ending_tid = NULL;
    new_listener = NULL;
    if (table)
        return;
    tid_offset = find_tid_offset();
    table = gs_reserve(0, GS_MAX_THREADS * sizeof *table, PROT_READ | PROT_WRITE);
}

void gs_thread_set_path(struct gs_thread *thread, const char *parent_path, const char *step) {
    char path[GS_PATH_MAX];
    if (snprintf(path, sizeof path, "%s%s", parent_path, step) >= (int)sizeof path)
        snprintf(path, sizeof path, "~%08x%.16s", gs_thread_id(parent_path), step);
    memcpy(thread->path, path, sizeof path);
    thread->id = gs_thread_id(path);
    thread->random = gs_mix(gs.running ? gs.plan.entropy : gs.settings.entropy, thread->id);
}

struct gs_thread *gs_thread_new(const char *parent_path, const char *step) {
    lock_table();
    struct gs_thread *thread = TAILQ_FIRST(&spare);
    if (thread)
        TAILQ_REMOVE(&spare, thread, in_all);
    else if (table_used < GS_MAX_THREADS)
        thread = &table[table_used++];
    if (thread) {
        char **stacks = &signal_stacks[(thread - table) / STACKS_AT_A_TIME];
        if (!*stacks)
            *stacks =
                gs_try_reserve(0, (size_t)STACKS_AT_A_TIME * GS_SIGNAL_STACK_SIZE, PROT_READ | PROT_WRITE);
        memset(thread, 0, sizeof *thread);
        gs_thread_set_path(thread, parent_path, step);
        TAILQ_INSERT_TAIL(&gs_threads, thread, in_all);
        gs.process->has_threads = ++gs_thread_count > 1;
    }
    atomic_flag_clear(&table_lock);
    return thread;
}

void gs_thread_free(struct gs_thread *thread) {
    lock_table();
    thread->state = GS_UNUSED;
    TAILQ_REMOVE(&gs_threads, thread, in_all);
    TAILQ_INSERT_HEAD(&spare, thread, in_all);
    gs_thread_count--;
    atomic_flag_clear(&table_lock);
}

char *gs_thread_signal_stack(const struct gs_thread *thread) {
    char *stacks = signal_stacks[(thread - table) / STACKS_AT_A_TIME];
    return stacks ? stacks + (thread - table) % STACKS_AT_A_TIME * GS_SIGNAL_STACK_SIZE : NULL;
}

void gs_thread_install_signal_stack(const struct gs_thread *thread) {
    stack_t stack = {gs_thread_signal_stack(thread), 0, GS_SIGNAL_STACK_SIZE};
    if (stack.ss_sp)
        gs_syscall(SYS_sigaltstack, &stack);
}

void gs_thread_adopt(struct gs_thread *thread) {
    uint64_t ours = 1ull << (GS_NUDGE_SIGNAL - 1) | 1ull << (GS_BREAKPOINT_SIGNAL - 1);
    gs_self = thread;
    thread->handle = pthread_self();
    thread->thread_pointer = __builtin_thread_pointer();
    thread->error = &errno;
    gs_thread_install_signal_stack(thread);
    gs_syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &ours, NULL, sizeof ours);
}

struct gs_thread *gs_thread_by_handle(pthread_t handle) {
    FOR_EACH_THREAD (thread)
        if (thread->handle == handle)
            return thread;
    return NULL;
}

struct gs_thread *gs_thread_by_id(uint32_t id) {
    FOR_EACH_THREAD (thread)
        if (thread->id == id)
            return thread;
    return NULL;
}

struct gs_thread *gs_thread_by_tid(pid_t tid) {
    FOR_EACH_THREAD (thread)
        if (thread->handle && *gs_thread_tid(thread) == tid)
            return thread;
    return NULL;
}

int *gs_thread_tid(const struct gs_thread *thread) {
    return (int *)(thread->handle + tid_offset);
}

void gs_thread_announce_end(struct gs_thread *self) {
    ending_tid = gs_thread_tid(self);
    /* The first thread stays listed for as long as the process lives. */
    if (*ending_tid != gs.process->pid)
        ended_tids[ended_count++ % ENDED_THREADS_KEPT] = *ending_tid;
}

/* The wait is bounded for the reason that await_ended_thread() gives. */
void gs_await_removal_of_ended_threads(void) {
    uint64_t end = gs_real_time() + THREAD_REMOVAL_LIMIT;
    for (unsigned i = 0; i < ended_count && i < ENDED_THREADS_KEPT; i++)
        while (gs_syscall(SYS_tgkill, gs.process->pid, ended_tids[i], 0) == 0 && gs_real_time() < end) {
            gs_syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = GS_MICROSECOND});
            gs_show_progress();
        }
    ended_count = 0;
}

/* glibc gives an ended thread's stack and heap arena to the next new thread only once the kernel has
 * cleared its id, so going on earlier would make addresses a matter of luck. The wait is bounded
 * because a last key destructor of the program could be waiting for us. */
static void await_ended_thread(void) {
    struct timespec limit = {0, THREAD_END_LIMIT};
    for (int tid; ending_tid && (tid = *(volatile int *)ending_tid) > 0;)
        if (gs_syscall(SYS_futex, ending_tid, FUTEX_WAIT, tid, &limit) == -ETIMEDOUT)
            break;
    ending_tid = NULL;
}

static uint32_t wake_bit(const struct gs_thread *thread) {
    return 1u << (thread - table) % 32;
}

/* Sleeps on the program's own futex, so that a wake-up by an inline system call arrives as it would without
 * us. gs_thread_unpark() wakes that futex too, with this thread's bit. If it does so after this thread has
 * checked `turn` but before it sleeps, the wake-up is lost, and only the time limit ends the sleep. */
static void listen(struct gs_thread *self) {
    struct timespec limit = gs_timespec(gs_real_time() + LISTENING_LIMIT);
    long result = gs_syscall(SYS_futex, self->listens_on, FUTEX_WAIT_BITSET_PRIVATE, *self->listens_on,
                             &limit, NULL, wake_bit(self));
    if (result != 0 || self->turn)
        return;
    self->listens_on = NULL;
    self->woken_by_kernel = true;
    gs_sched.has_news = true;
}

/* Waits until the thread that gave up the turn is asleep in listen(). Otherwise the calling thread could wake
 * the program's futex first, and the listener would then sleep through that wake-up. */
static void await_listener(void) {
    char path[48], call[8];
    if (!new_listener)
        return;
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", *gs_thread_tid(new_listener));
    for (uint64_t end = gs_real_time() + LISTENING_LIMIT;
         new_listener != gs_self && new_listener->listens_on && gs_real_time() < end;
         gs_syscall(SYS_sched_yield))
        if (!gs_read_file(path, call, sizeof call) || atoi(call) == SYS_futex)
            break;
    new_listener = NULL;
}

void gs_thread_unpark(struct gs_thread *thread) {
    gs.process->running = 0;
    if (thread->dormant)
        gs_sched_hooks.revive(thread);
    const volatile uint32_t *word = thread->listens_on;
    thread->turn = 1;
    if (word)
        gs_syscall(SYS_futex, word, FUTEX_WAKE_BITSET_PRIVATE, INT32_MAX, NULL, NULL, wake_bit(thread));
    gs_syscall(SYS_futex, &thread->turn, FUTEX_WAKE_PRIVATE, 1);
}

__attribute__((noinline)) void gs_thread_park(struct gs_thread *self, struct gs_thread *next) {
    if (gs_context_save(&self->context) == 0) {
        self->parked = true;
        if (next && self->listens_on)
            new_listener = self;
        if (next)
            gs_thread_unpark(next);
    }
    /* A revived thread arrives here too, where only thread-local storage is sure to be right. */
    while (!atomic_exchange(&gs_self->turn, 0))
        if (gs_self->listens_on)
            listen(gs_self);
        else
            gs_syscall(SYS_futex, &gs_self->turn, FUTEX_WAIT_PRIVATE, 0);
    gs_self->parked = false;
    gs.process->running = *gs_thread_tid(gs_self);
    await_ended_thread();
    await_listener();
}

uint64_t gs_thread_signal_set(const struct gs_thread *thread, const char *field) {
    char path[48], status[4096];
    snprintf(path, sizeof path, "/proc/self/task/%d/status", *gs_thread_tid(thread));
    gs_read_file(path, status, sizeof status);
    const char *line = strstr(status, field);
    return line ? strtoull(line + strlen(field), NULL, 16) : 0;
}

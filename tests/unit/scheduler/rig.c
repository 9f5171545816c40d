#include "rig.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define RUN_LIMIT 60 /* seconds, after which a run that starves a thread is killed */

struct journal *journal;
struct gs_channel *channel;

static _Thread_local unsigned own_number;
static unsigned started;
static void (*bodies[GS_MAX_THREADS])(void);

static void nothing(void) {}

static void nothing_for_thread(struct gs_thread *thread) {
    (void)thread;
}

static void report_deadlock(void) {
    gs_exit_now(DEADLOCKED);
}

const struct gs_sched_hooks gs_sched_hooks = {.blocks = nothing_for_thread,
                                              .idles = nothing_for_thread,
                                              .polls = nothing,
                                              .time_jumps = nothing,
                                              .all_blocked = report_deadlock};

static void *shared_memory(size_t size) {
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

static void become_run(void (*program)(void)) {
    /* A worker keeps its runs on one processor. On several, a thread that has ended can stay in the kernel's
     * list for long enough to be taken for a foreign one. */
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    alarm(RUN_LIMIT);
    gs.channel = channel;
    gs.process = channel->processes;
    gs.process->pid = getpid();
    gs.settings = (struct gs_settings){.max_stall = MAX_STALL, .epoch = 1};
    gs_clock_init();
    gs_sched_init("0");
    gs.plan = channel->plan;
    gs.running = true;
    gs_sched_begin_run();
    gs_decide_begin_run();
    program();
    gs_exit_now(0);
}

int run(void (*program)(void), struct gs_plan plan, const struct gs_override *overrides, size_t count) {
    if (!channel) {
        channel = shared_memory(sizeof *channel);
        journal = shared_memory(sizeof *journal);
    }
    if (count) {
        memmove(channel->given, overrides, count * sizeof *overrides);
        qsort(channel->given, count, sizeof *overrides, gs_override_compare);
    }
    if (plan.calibrate)
        memset(&channel->profile, 0, sizeof channel->profile);
    memset(&channel->tally, 0, sizeof channel->tally);
    channel->plan = plan;
    channel->given_count = count;
    channel->made_count = 0;
    channel->refusal_status = 0;
    journal->count = 0;
    channel->log_size = GS_LOG_START;
    int status = 0;
    pid_t child = fork();
    if (!child)
        become_run(program);
    waitpid(child, &status, 0);
    if (channel->refusal_status)
        fprintf(stderr, "%s\n", channel->refusal);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static void *thread_main(void *data) {
    struct gs_thread *self = data;
    gs_thread_adopt(self);
    gs_mode->start(self);
    gs_set_busy(self, false);
    own_number = (uintptr_t)self->argument;
    bodies[own_number]();
    gs_wake(&started, 1);
    gs_sched_end_thread(self);
    return NULL;
}

void start_thread(void (*body)(void)) {
    char step[16];
    bodies[++started] = body;
    snprintf(step, sizeof step, ".%u", started);
    struct gs_thread *child = gs_thread_new(gs_self->path, step);
    pthread_t handle;
    child->argument = (void *)(uintptr_t)started;
    child->busy = true;
    GS_ASSERT(pthread_create(&handle, NULL, thread_main, child) == 0);
    child->handle = handle;
    gs_decide_new_thread(child);
    gs_make_runnable(child);
    gs_point(gs_self, GS_EV_SPAWN, child, NULL);
}

void join_all(void) {
    while (gs_thread_count > 1)
        gs_block(gs_self, &(struct gs_wait){.kind = GS_WAIT_CONDITION, .object = &started});
}

unsigned thread_number(void) {
    return own_number;
}

void write_down(uint64_t value) {
    GS_ASSERT(journal->count < MOST_ENTRIES);
    journal->entries[journal->count++] = (struct entry){own_number, value, gs_clock.now};
}

void pass_point(uint32_t site) {
    gs_self->site = gs_mix(site, 0);
    gs_point(gs_self, GS_EV_TICK, NULL, NULL);
}

void sleep_for(uint64_t nanoseconds) {
    struct gs_wait wait = {.kind = GS_WAIT_SLEEP, .deadline = gs_clock.now + nanoseconds};
    gs_point(gs_self, GS_EV_SLEEP, NULL, NULL);
    while (gs_block(gs_self, &wait) != GS_TIMED_OUT)
        continue;
}

void lock(struct lock *lock) {
    gs_point(gs_self, GS_EV_LOCK, lock, NULL);
    while (lock->taken)
        gs_block(gs_self, &(struct gs_wait){.kind = GS_WAIT_MUTEX, .object = lock});
    lock->taken = true;
}

void unlock(struct lock *lock) {
    lock->taken = false;
    gs_wake(lock, 1);
    gs_point(gs_self, GS_EV_UNLOCK, lock, NULL);
}

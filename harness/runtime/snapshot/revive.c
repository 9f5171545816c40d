/* A forked process has only the thread that called fork, but it has the stacks and thread-local storage of
 * all threads. So a parked thread can be revived as a new kernel thread on its old stack. That is done only
 * when the thread is first needed. */
#include "runtime/sched/holds.h"
#include "runtime/snapshot/snapshot.h"

#include <linux/futex.h>
#include <linux/rseq.h>
#include <sched.h>

#define SCRATCH_GAP 512  /* bytes left alone below the saved stack pointer: the red zone and a margin */
#define KIND_ROBUST 16   /* glibc's PTHREAD_MUTEX_ROBUST_NORMAL_NP */
#define KIND_INHERITS 32 /* and its PTHREAD_MUTEX_PRIO_INHERIT_NP */

void gs_prepare_revival(void) {
    FOR_EACH_THREAD (thread) {
        while (thread != gs_self && !thread->parked)
            gs_syscall(SYS_sched_yield);
        size_t size;
        thread->signal_mask = gs_thread_signal_set(thread, "SigBlk:");
        gs_syscall(SYS_get_robust_list, *gs_thread_tid(thread), &thread->robust_list, &size);
    }
}

/* A robust or priority-inheriting mutex has its owner in the futex word too, where the kernel reads it. */
static void take_over_mutex(pthread_mutex_t *mutex, int tid) {
    mutex->__data.__owner = tid;
    if (mutex->__data.__kind & (KIND_ROBUST | KIND_INHERITS))
        mutex->__data.__lock = (int)((mutex->__data.__lock & ~FUTEX_TID_MASK) | tid);
}

/* glibc's locks name their owner by its kernel id. */
static void take_over(struct gs_thread *thread, int old_tid) {
    int tid = *gs_thread_tid(thread);
    struct gs_hold *hold;
    LIST_FOREACH(hold, &thread->holds, of_thread) {
        if (hold->kind == GS_WAIT_MUTEX)
            take_over_mutex((pthread_mutex_t *)hold->object, tid);
        else if (hold->kind == GS_WAIT_WRITE_LOCK)
            ((pthread_rwlock_t *)hold->object)->__data.__cur_writer = tid;
    }
    if (gs_sched.loader_owner && *gs_sched.loader_owner == old_tid)
        *(int *)gs_sched.loader_owner = tid;
}

static void restore_robust_list(const struct gs_thread *thread) {
    if (thread->robust_list)
        gs_syscall(SYS_set_robust_list, thread->robust_list, sizeof(struct robust_list_head));
}

void gs_mark_dormant(int old_tid) {
    FOR_EACH_THREAD (thread)
        thread->dormant = thread != gs_self;
    take_over(gs_self, old_tid);
    restore_robust_list(gs_self);
}

struct rseq *gs_restartable_sequences(void) {
    return &__rseq_offset ? (struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset) : NULL;
}

static int resume(void *data) {
    struct gs_thread *self = data;
    /* The new thread has no restartable sequences, and glibc does without them once it is told so. */
    struct rseq *sequences = gs_restartable_sequences();
    if (sequences)
        sequences->cpu_id = RSEQ_CPU_ID_REGISTRATION_FAILED;
    restore_robust_list(self);
    gs_thread_install_signal_stack(self);
    gs_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &self->signal_mask, NULL, sizeof self->signal_mask);
    gs_context_resume(&self->context);
}

void gs_revive(struct gs_thread *thread) {
    int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SYSVSEM | CLONE_SIGHAND | CLONE_THREAD |
                CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;
    int *tid = gs_thread_tid(thread), old_tid = *tid;
    void *stack = (void *)((thread->context.registers[GS_REGISTER_SP] - SCRATCH_GAP) & ~15ull);
    uint64_t all = ~0ull, mask;
    thread->dormant = false;
    gs_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof all);
    if (clone(resume, stack, flags, thread, tid, thread->thread_pointer, tid) < 0)
        gs_refuse(125, "cannot start a thread of the snapshot again");
    gs_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
    take_over(thread, old_tid);
}

/* Copies what the supervisor needs to explain a failure. It allocates nothing and takes no lock, since any
 * thread may have stopped anywhere. A parked thread is read from outside; any other is asked by signal. */
#include "runtime/cpython/python.h"
#include "runtime/detect/detect.h"
#include "runtime/intercept/intercept.h"

#include <string.h>
#include <sys/mman.h>

/* The limits are bytes: of one thread's stack, of the memory map, and of the Python frames in a dump and in a
 * sample. Larger ones keep more of a deep stack, and take more of the log or of the signal stack. */
#define STACK_LIMIT (128 << 10)
#define PAGE 4096 /* the smallest that any processor has */
#define MAPS_LIMIT (1 << 20)
#define PYTHON_TEXT_LIMIT (24 << 10)
#define SAMPLE_TEXT_LIMIT (8 << 10)
#define LOADER_LOCKS 3
#define MOST_SEARCHES 16                       /* for the names of locks; each reads all modules */
#define MOST_SAMPLES 4096                      /* so that a hung loop cannot fill the log */
#define ANSWER_PATIENCE (500 * GS_MILLISECOND) /* real time for a nudged thread to dump itself */

static _Atomic(struct gs_thread *) capturer;

struct gs_failure_record *gs_failure_begin(enum gs_failure_kind kind) {
    static struct gs_failure_record nowhere;
    struct gs_failure_record *failure = gs_log_add(GS_REC_FAILURE, sizeof *failure);
    if (!failure)
        return &nowhere;
    gs_python_update_phase();
    failure->kind = kind;
    failure->phase = gs.phase;
    failure->thread = gs_self ? gs_self->id : 0;
    failure->step = gs_sched.steps;
    return failure;
}

struct extent {
    uintptr_t start;
    size_t size;
};

static void measure_stack(void *data) {
    volatile struct extent *stack = data;
    while (stack->size < STACK_LIMIT) {
        uintptr_t next = stack->start + stack->size;
        (void)*(const volatile char *)next;
        stack->size += PAGE - next % PAGE;
    }
}

/* The loader's locks lie side by side, and a thread waits for them without passing a wrapper. */
static void name_lock(struct gs_dump_record *record, const struct gs_blocker *blocker) {
    static unsigned searches;
    const pthread_mutex_t *lock = blocker->object, *first = gs_sched.loader_lock;
    const struct gs_thread *owner = NULL;
    char name[200];
    if (blocker->kind == GS_WAIT_FUTEX && first && lock > first && lock < first + LOADER_LOCKS) {
        record->is_loaders = true;
        owner = gs_thread_by_tid(lock->__data.__owner);
    } else if (blocker->kind == GS_WAIT_PYTHON_LOCK && !blocker->owner_id) {
        owner = gs_python_joined_thread(lock);
    } else if (blocker->kind == GS_WAIT_PYTHON_LOCK &&
               (gs.settings.trace || gs.channel->request == GS_REQUEST_CAPTURE) &&
               searches++ < MOST_SEARCHES) {
        owner = gs_python_find_global(lock, name, sizeof name);
        record->lock_name = gs_log_text(name);
    }
    record->named_owner = owner ? owner->id : 0;
}

static void dump(struct gs_thread *thread, const struct gs_context *context) {
    struct extent stack = {context->registers[GS_REGISTER_SP], 0};
    gs_try(measure_stack, &stack);
    size_t gap = 0; /* after a stack overflow the pointer is in the guard page */
    while (!stack.size && gap < STACK_LIMIT / 2) {
        gap += PAGE - stack.start % PAGE;
        stack.start += PAGE - stack.start % PAGE;
        gs_try(measure_stack, &stack);
    }
    struct gs_dump_record *record = gs_log_add(GS_REC_DUMP, sizeof *record + gap + stack.size);
    if (!record)
        return;
    memcpy(record->registers, context->registers, sizeof record->registers);
    for (size_t i = 0; i < stack.size; i++) /* not memcpy(), which a sanitizer would check */
        record->stack[gap + i] = ((const volatile unsigned char *)stack.start)[i];
    record->stack_size = gap + stack.size;
    if (!thread)
        return;

    char python[PYTHON_TEXT_LIMIT];
    struct gs_blocker blocker = gs_blocker_of(thread);
    gs_python_frames(thread, python, sizeof python);
    record->python = gs_log_text(python);
    record->thread = thread->id;
    record->wait = blocker.kind;
    record->object = (uintptr_t)blocker.object;
    record->owner = blocker.owner_id;
    record->owner_gone = blocker.owner_id && !blocker.owner && !blocker.is_shared;

    name_lock(record, &blocker);
    record->is_spinning = gs_is_spinning(thread);
    record->timed = blocker.timed;
    record->holds_gil = gs_python_of(thread)->holds_gil;
    record->collecting = gs_python_of(thread)->collecting;
    record->long_blocked = blocker.kind != GS_WAIT_NONE && gs_clock.now - thread->since > GS_SECOND;
    thread->dumped = true;
}

static void dump_own(const ucontext_t *signal_context) {
    struct gs_context context = {0};
    if (!signal_context && gs_self)
        signal_context = gs_self->nudged;
    if (signal_context)
        gs_context_from_signal(&context, signal_context);
    else
        gs_context_save(&context);
    dump(gs_self, &context);
}

/* After most captures the process is ended, so this returns only if the program is allowed to unwind. */
static void await_end_of_capture(void) {
    while (capturer)
        gs_syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = GS_MILLISECOND});
}

static void dump_others(void) {
    unsigned left = GS_MAX_THREADS; /* the list can change under us in chaos mode */
    for (struct gs_thread *thread = TAILQ_FIRST(&gs_threads); thread && left--;
         thread = TAILQ_NEXT(thread, in_all)) {
        if (thread == gs_self || !thread->handle)
            continue;
        if (thread->parked) {
            struct gs_context context = thread->context;
            if (thread->nudged)
                gs_context_from_signal(&context, thread->nudged);
            dump(thread, &context);
        } else if (gs_syscall(SYS_tgkill, gs.process->pid, *gs_thread_tid(thread), GS_NUDGE_SIGNAL) == 0) {
            for (uint64_t start = gs_real_time();
                 !thread->dumped && gs_real_time() - start < ANSWER_PATIENCE;)
                gs_syscall(SYS_sched_yield);
        }
    }
}

void gs_log_maps(void) {
    char *maps = gs_reserve(0, MAPS_LIMIT, PROT_READ | PROT_WRITE);
    size_t size = gs_read_file("/proc/thread-self/maps", maps, MAPS_LIMIT) + 1;
    struct gs_text_record *record = gs_log_add(GS_REC_MAPS, sizeof *record + size);
    if (record)
        memcpy(record->text, maps, size);
}

void gs_capture(const ucontext_t *context) {
    static struct gs_thread stranger;
    struct gs_thread *nobody = NULL;
    if (gs_self)
        gs_set_busy(gs_self, true);
    if (gs_self && capturer == gs_self)
        return; /* capturing has itself crashed */
    for (; !atomic_compare_exchange_strong(&capturer, &nobody, gs_self ? gs_self : &stranger); nobody = NULL)
        await_end_of_capture();
    gs_unblock_faults();

    if (!gs_self || gs_self->state != GS_UNUSED) /* a thread that has ended may find the others stuck */
        dump_own(context);
    dump_others();
    gs_log_maps();
    gs.process->captured = true;
}

void gs_fail(const ucontext_t *context) {
    if (!gs_is_unwinding())
        gs_capture(context);
    gs.channel->failed = true;
    if (gs.settings.debugger && !gs.is_child) {
        gs_real_sigaction(SIGTRAP, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        gs_syscall(SYS_tkill, gs_syscall(SYS_gettid), SIGTRAP);
    }
    gs_exit_now(1);
}

void gs_end_capture(void) {
    FOR_EACH_THREAD (thread)
        thread->dumped = false;
    capturer = NULL;
}

void gs_sample(const struct gs_thread *self) {
    static unsigned count;
    char python[SAMPLE_TEXT_LIMIT];
    if (count++ >= MOST_SAMPLES)
        return;
    gs_python_frames(self, python, sizeof python);
    gs_ref text = gs_log_text(python);
    struct gs_sample_record *record = gs_log_add(GS_REC_SAMPLE, sizeof *record);
    if (record)
        *record = (struct gs_sample_record){record->head, self->id, text};
}

bool gs_answer_request(struct gs_thread *self, const ucontext_t *context) {
    /* A thread that has answered never comes back, so it must not leave a record half made. */
    bool is_last = capturer || gs.channel->request == GS_REQUEST_CAPTURE;
    if (capturer == self || (is_last && gs_log_puts_off_nudge()))
        return true;
    if (capturer) {
        if (!self->dumped)
            dump_own(context);
        await_end_of_capture();
        return true;
    }
    /* The nudge nearly always finds a loop inside some function that the loop calls. The loop's own frame has
     * a tick, though, so each point is sampled from now on. */
    if (gs.channel->request == GS_REQUEST_SAMPLE) {
        gs_sched.sampling = true;
        gs_flag_contention();
        gs_sample(self);
    }
    if (gs.channel->request != GS_REQUEST_CAPTURE)
        return false;
    gs_failure_begin(GS_FAIL_HANG);
    gs_capture(context);
    await_end_of_capture();
    return true;
}

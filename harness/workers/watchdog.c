/* Watches a run from outside, since a program that hangs may hold any lock. It nudges a thread that passes
 * no point (the runtime's nudge.c says what comes of that), proves deadlocks between processes, and keeps
 * the limits. Process ids come from memory that the program can write, so each is checked before use. */
#include "common/tree.h"
#include "workers/worker.h"

#include <linux/futex.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* The watchdog shares the program's processor. Short naps find a still thread sooner, and slow the program
 * more. */
#define NAP_NANOSECONDS 1000000
#define LONG_NAP_NANOSECONDS 4000000 /* while the program is taking steps */
#define SHORT_NAP_NANOSECONDS 100000 /* for a program that waits where only a nudge finds it */
#define CHECK_INTERVAL 0.008         /* seconds between the costlier checks */
#define CHAOS_STUCK_CHECKS 40 /* checks in a row at which all threads wait; see all_have_long_waited() */
#define CAPTURE_PATIENCE 2.0  /* seconds for the processes to write their dumps, or to die */
#define HANG_SAMPLES 64       /* nudges that ask a hung run where it is, SAMPLE_NANOSECONDS apart */
#define SAMPLE_NANOSECONDS 300000
#define MOST_SAMPLE_ROUNDS 512 /* On a busy machine a thread answers only some of them. */
/* A run that is no longer wanted gets CANCELLED_PATIENCE seconds to end by itself, since a run that is killed
 * does not remove its files. A run that has failed with an exception gets UNWINDING_PATIENCE, then a SIGINT,
 * and INTERRUPTED_PATIENCE more before it is killed. */
#define CANCELLED_PATIENCE 0.1
#define UNWINDING_PATIENCE 1.0
#define INTERRUPTED_PATIENCE 0.5
#define MEGABYTE (1024.0 * 1024.0)

struct watched {
    pid_t pid; /* checked to be a descendant of our reaper */
    bool gone;
    uint64_t steps, nudged_at;
    uint32_t idle_polls;
    uint64_t stuck_steps;
};

struct watch {
    struct worker *worker;
    struct gs_channel *channel;
    struct watched processes[GS_MAX_PROCESSES];
    unsigned stuck_checks;
    uint64_t steps;    /* of all processes, */
    double stepped_at; /* and the seconds into the run at which they were last seen to change */
};

static unsigned process_count(const struct watch *watch) {
    return watch->channel->process_count < GS_MAX_PROCESSES ? watch->channel->process_count
                                                            : GS_MAX_PROCESSES;
}

static pid_t checked_pid(struct watch *watch, unsigned index) {
    pid_t pid = watch->channel->processes[index].pid;
    if (watch->processes[index].gone ||
        (pid != watch->processes[index].pid && !is_descendant(pid, watch->worker->reaper)))
        return 0;
    return watch->processes[index].pid = pid;
}

static void send_nudge(pid_t pid, pid_t tid, uintptr_t value) {
    siginfo_t info = {.si_signo = GS_NUDGE_SIGNAL, .si_code = SI_QUEUE};
    info.si_value.sival_ptr = (void *)value;
    syscall(SYS_rt_tgsigqueueinfo, pid, tid, GS_NUDGE_SIGNAL, &info);
}

/* Returns whether the process has taken a step since the last call. */
static bool nudge_if_still(struct watch *watch, unsigned index) {
    struct gs_process *process = &watch->channel->processes[index];
    struct watched *watched = &watch->processes[index];
    struct process_status status;
    uint64_t steps = process->steps;
    pid_t tid = process->running, pid;
    bool still = steps == watched->steps;
    watched->steps = steps;
    if (!still || !tid || !(pid = checked_pid(watch, index)) || !read_process_status(tid, &status))
        return !still;
    struct system_call call = status.state == 'S' ? sleeping_in(tid) : (struct system_call){.number = -1};
    /* A nudge restarts the system call, and with it the call's timeout. So each sleep gets only one nudge,
     * unless the process asks for more. */
    uint64_t sleep = GS_NUDGE_VALUE(steps, call.number);
    bool asked = process->nudge_at && (double)process->nudge_at / 1e9 <= seconds_now();
    if (call.number >= 0 && (call.number == SYS_futex || process->contended || process->has_threads) &&
        (watched->nudged_at != sleep || asked)) {
        process->sleep = (struct gs_sleep){call.arguments[0], call.stack_pointer};
        send_nudge(pid, tid, watched->nudged_at = sleep);
    } else if (status.state == 'R' && process->contended) {
        send_nudge(pid, tid, 0);
    }
    return false;
}

static bool is_stuck(pid_t pid, void *data) {
    struct watch *watch = data;
    struct process_status status;
    if (pid == watch->channel->lender || !read_process_status(pid, &status) || status.state == 'Z')
        return true;
    for (unsigned i = 0; i < process_count(watch); i++)
        if (watch->channel->processes[i].pid == pid && watch->channel->processes[i].stuck &&
            !watch->processes[i].gone)
            return true;
    return sleeping_in(pid).number == SYS_wait4; /* the template, or a shell between two Pythons */
}

/* Whether the processes are deadlocked on each other. Each must say that only another process can wake it,
 * and must have polled again since all of them said so. Otherwise one could have written to a pipe and
 * blocked, while the reader has yet to see the data. */
static bool all_are_stuck(struct watch *watch) {
    if (!watch->channel->processes[0].stuck) {
        watch->stuck_checks = 0;
        return false;
    }
    bool steady = true;
    for (unsigned i = 0; i < process_count(watch); i++) {
        const struct gs_process *process = &watch->channel->processes[i];
        const struct watched *watched = &watch->processes[i];
        bool has_looked = !process->stuck || watched->gone || process->idle_polls - watched->idle_polls >= 2;
        steady &= process->steps == watched->stuck_steps && has_looked;
    }
    steady = steady && for_each_descendant(watch->worker->reaper, is_stuck, watch);
    /* That look takes a while, and a child may end during it. So only polls that come after it count. */
    for (unsigned i = 0; i < process_count(watch); i++) {
        const struct gs_process *process = &watch->channel->processes[i];
        steady &= process->steps == watch->processes[i].stuck_steps;
        watch->processes[i].stuck_steps = process->steps;
        watch->processes[i].idle_polls = process->idle_polls;
    }
    watch->stuck_checks = steady ? watch->stuck_checks + 1 : 0;
    return watch->stuck_checks >= 2;
}

static bool is_waiting(pid_t pid, void *unused) {
    (void)unused;
    return sleeping_in(pid).number == SYS_wait4 || all_threads_wait(pid);
}

/* In chaos mode only the kernel knows which threads wait, and we can look at only one at a time. Thread B may
 * wake A and go to sleep between our looks at A and at B. So many checks in a row must agree. */
static bool all_have_long_waited(struct watch *watch) {
    bool waiting = all_threads_wait(watch->channel->processes[0].pid) &&
                   for_each_descendant(watch->worker->reaper, is_waiting, NULL);
    watch->stuck_checks = waiting ? watch->stuck_checks + 1 : 0;
    return watch->stuck_checks >= CHAOS_STUCK_CHECKS;
}

static double resident_megabytes(struct watch *watch) {
    double largest = 0;
    for (unsigned i = 0; i < process_count(watch); i++) {
        struct process_status status;
        pid_t pid = watch->channel->processes[i].pid;
        if (!pid || watch->processes[i].gone)
            continue;
        if (!read_process_status(pid, &status) || (i && status.state == 'Z'))
            watch->processes[i].gone = true;
        else if ((double)status.resident_pages > largest)
            largest = (double)status.resident_pages;
    }
    return largest * getpagesize() / MEGABYTE;
}

static bool has_long_been_still(struct watch *watch, double elapsed) {
    uint64_t steps = 0;
    for (unsigned i = 0; i < process_count(watch); i++)
        steps += watch->channel->processes[i].steps;
    if (steps != watch->steps || !watch->channel->started)
        watch->stepped_at = elapsed;
    watch->steps = steps;
    return watch->worker->longest_stillness && elapsed - watch->stepped_at > watch->worker->longest_stillness;
}

static enum ending check(struct watch *watch, struct limits limits, double elapsed) {
    const int *output = watch->worker->output;
    if (lseek(output[0], 0, SEEK_END) + lseek(output[1], 0, SEEK_END) > OUTPUT_LIMIT_MB << 20)
        return ENDED_OUTPUT_LIMIT;
    if (resident_megabytes(watch) > limits.memory)
        return ENDED_MEMORY_LIMIT;
    if (watch->worker->settings.chaos ? all_have_long_waited(watch) : all_are_stuck(watch))
        return ENDED_STUCK;
    bool is_late = limits.timeout && elapsed > limits.timeout;
    return is_late || has_long_been_still(watch, elapsed) ? ENDED_TIMEOUT : ENDED_BY_ITSELF;
}

static void nap(struct gs_channel *channel, uint32_t state, long nanoseconds) {
    syscall(SYS_futex, &channel->state, FUTEX_WAIT, state, &(struct timespec){0, nanoseconds});
}

/* Samples where the running threads are, since a single stack does not show which of its loops is the endless
 * one. */
static void sample_running_threads(struct watch *watch, enum gs_state state) {
    watch->channel->request = GS_REQUEST_SAMPLE;
    for (int round = 0, answered = 0;
         answered < HANG_SAMPLES && round < MOST_SAMPLE_ROUNDS && watch->channel->state == state; round++) {
        uint32_t log_size = watch->channel->log_size;
        bool has_asked = false;
        for (unsigned i = 0; i < process_count(watch); i++) {
            pid_t tid = watch->channel->processes[i].running, pid = tid ? checked_pid(watch, i) : 0;
            if (pid && sleeping_in(tid).number < 0) {
                send_nudge(pid, tid, 0);
                has_asked = true;
            }
        }
        nap(watch->channel, state, SAMPLE_NANOSECONDS);
        answered += !has_asked || watch->channel->log_size != log_size;
    }
}

static bool ends_within(struct watch *watch, enum gs_state state, double seconds) {
    for (double deadline = seconds_now() + seconds;
         watch->channel->state == state && seconds_now() < deadline && !interrupted;) {
        nap(watch->channel, state, NAP_NANOSECONDS);
        for (unsigned i = 0; i < process_count(watch) && !watch->worker->settings.chaos; i++)
            nudge_if_still(watch, i);
    }
    return watch->channel->state != state;
}

static bool unwinds(struct watch *watch, enum gs_state state) {
    if (ends_within(watch, state, UNWINDING_PATIENCE))
        return true;
    pid_t pid = checked_pid(watch, 0);
    return pid && kill(pid, SIGINT) == 0 && ends_within(watch, state, INTERRUPTED_PATIENCE);
}

static void capture_all(struct watch *watch) {
    double deadline = seconds_now() + CAPTURE_PATIENCE;
    watch->channel->request = GS_REQUEST_CAPTURE;
    for (unsigned i = 0; i < process_count(watch); i++) {
        struct gs_process *process = &watch->channel->processes[i];
        struct process_status status;
        pid_t pid = process->pid, tid = process->running;
        if (!is_descendant(pid, watch->worker->reaper))
            continue;
        if (!tid || syscall(SYS_tgkill, pid, tid, GS_NUDGE_SIGNAL) != 0)
            kill(pid, GS_NUDGE_SIGNAL);
        while (!process->captured && seconds_now() < deadline && read_process_status(pid, &status) &&
               status.state != 'Z')
            nap(watch->channel, watch->channel->state, SHORT_NAP_NANOSECONDS);
    }
}

/* Ends the run but spares a template, which then reports as after any other run. */
static void end_run(struct watch *watch, enum gs_state state) {
    pid_t pid = state == GS_START ? checked_pid(watch, 0) : 0;
    if (!pid || kill(pid, SIGKILL) != 0)
        return;
    for (double deadline = seconds_now() + CAPTURE_PATIENCE;
         watch->channel->state == state && seconds_now() < deadline;)
        nap(watch->channel, state, NAP_NANOSECONDS);
}

static bool reaper_has_ended(const struct worker *worker) {
    siginfo_t info = {0};
    return waitid(P_PID, worker->reaper, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid;
}

enum ending watch(struct worker *worker, enum gs_state state, struct limits limits) {
    struct gs_channel *channel = worker->channel;
    struct watch watch = {.worker = worker, .channel = channel};
    double start = seconds_now(), last_check = start;
    enum ending ending = ENDED_BY_ITSELF;
    uint32_t forced = 0;
    for (bool moving = true;;) {
        nap(channel, state,
            channel->tally.hidden_waits       ? SHORT_NAP_NANOSECONDS
            : moving && !worker->needs_nudges ? LONG_NAP_NANOSECONDS
                                              : NAP_NANOSECONDS);
        worker->needs_nudges |= channel->tally.hidden_waits || channel->tally.spins;
        if (channel->state != state)
            return ENDED_BY_ITSELF;
        if (worker->cancelled && state == GS_START)
            ends_within(&watch, state, CANCELLED_PATIENCE);
        if (interrupted || worker->cancelled)
            return ENDED_CANCELLED;
        moving = true;
        for (unsigned i = 0; i < process_count(&watch) && !worker->settings.chaos; i++)
            moving &= nudge_if_still(&watch, i);
        double now = seconds_now();
        if (now - last_check < CHECK_INTERVAL)
            continue;
        /* Forced events take real time, which must not make a replay look hung. So the timeout starts again
         * at each of them. That cannot go on for ever, because a given list is finite. */
        if (channel->plan.strategy == GS_STRATEGY_GIVEN && channel->made_count > forced) {
            forced = channel->made_count;
            start = now;
        }
        if (worker->releases && now - start > limits.timeout / 2)
            channel->released = true;
        if (reaper_has_ended(worker))
            return ENDED_BY_ITSELF;
        if (!worker->settings.debugger && (channel->failed || (ending = check(&watch, limits, now - start))))
            break;
        last_check = seconds_now(); /* A slow check must still leave the processes time to poll. */
    }
    if (ending == ENDED_TIMEOUT && !worker->settings.chaos)
        sample_running_threads(&watch, state);
    if (channel->state != state ||
        (ending == ENDED_BY_ITSELF && channel->unwinding && unwinds(&watch, state)))
        return ENDED_BY_ITSELF;
    if (ending != ENDED_BY_ITSELF)
        capture_all(&watch);
    end_run(&watch, state);
    return ending;
}

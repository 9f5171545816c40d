/* What happens when no thread can run. If nothing outside the scheduler could change that, time jumps to
 * the next deadline, and with no deadline it is a deadlock. Otherwise time keeps pace with the real clock. */
#include "runtime/sched/sched.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* The sleeps between polls grow from the shortest, which answers quickly, to the longest, which costs
 * little. */
#define SHORTEST_NAP (20 * GS_MICROSECOND)
#define LONGEST_NAP GS_MILLISECOND
#define DEADLOCK_PATIENCE (250 * GS_MILLISECOND) /* real time that a patient run waits before a deadlock */
#define FOREIGN_THREAD_PATIENCE (2 * GS_MILLISECOND) /* real time for an ended one to leave /proc */
#define POLLS_AT_A_TIME 64 /* then gs_idle() looks again, since the related processes may have ended */

bool gs_has_relatives(void) {
    siginfo_t info;
    return gs.is_child ||
           gs_syscall(SYS_waitid, P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) != -ECHILD;
}

/* Whether the kernel knows of threads that did not come from pthread_create(), as glibc's own helpers
 * for timers and name lookup do not. One that has just ended is listed for a moment longer. */
bool gs_has_foreign_threads(bool patient) {
    unsigned known = 0;
    FOR_EACH_THREAD (thread)
        known += !thread->dormant;
    bool leader_known = *gs_thread_tid(TAILQ_FIRST(&gs_threads)) == gs.process->pid;
    static bool seen_before;
    gs_await_removal_of_ended_threads();
    for (uint64_t start = gs_real_time();; gs_syscall(SYS_sched_yield)) {
        struct stat tasks = {0};
        gs_syscall(SYS_newfstatat, AT_FDCWD, "/proc/self/task", &tasks);
        if (tasks.st_nlink <= 2 + known + !leader_known)
            return seen_before = false;
        if ((seen_before && !patient) || gs_real_time() - start > FOREIGN_THREAD_PATIENCE)
            return seen_before = true;
    }
}

static enum gs_reach widest_reach(void) {
    enum gs_reach widest = GS_REACH_PROCESS;
    struct gs_thread *thread;
    TAILQ_FOREACH(thread, &gs_sched.polled, in_polled) {
        enum gs_reach reach = thread->wait->reach ? thread->wait->reach(thread->wait) : GS_REACH_PROCESS;
        widest = reach > widest ? reach : widest;
    }
    return widest;
}

static void follow_real_clock(bool stuck, bool foreign_threads) {
    uint64_t epoch = gs_sched.epoch, nap = SHORTEST_NAP, before = gs_real_time();
    gs.channel->tally.outside = true;
    gs.process->running = 0;
    gs.process->stuck = stuck;
    for (int polls = 0; gs_sched.epoch == epoch && polls < POLLS_AT_A_TIME && !gs_has_family(); polls++) {
        uint64_t left = gs_sched.next_deadline > gs_clock.now ? gs_sched.next_deadline - gs_clock.now : 0;
        struct timespec length = {0, (long)(left < nap ? left : nap)};
        gs_syscall(SYS_nanosleep, &length);
        nap = nap + nap / 2 < LONGEST_NAP ? nap + nap / 2 : LONGEST_NAP;
        uint64_t after = gs_real_time();
        gs_clock_skip(after - before);
        before = after;
        gs_check_waits(true);
        gs.process->idle_polls++;
        if (foreign_threads && nap == LONGEST_NAP)
            /* Foreign threads use the real primitives, which wake no thread that is blocked in the
             * scheduler. */
            gs_wake_all_spuriously();
    }
    gs.process->stuck = false;
    gs_show_progress();
    gs.process->running = *gs_thread_tid(gs_self);
}

static void note_what_is_outside(bool related, bool foreign_threads) {
    static bool noted_relatives, noted_foreign_threads;
    if (related && !noted_relatives && gs.running && !gs.is_child && !gs_member.seat) {
        noted_relatives = true;
        gs_note(GS_NOTE_UNSEARCHED, "The order of events between the program's processes was not searched.");
    }
    if (foreign_threads && !noted_foreign_threads && gs.running) {
        noted_foreign_threads = true;
        gs_note(GS_NOTE_CONTROL_LOST, "A thread that pthread_create() did not start ran outside our control, "
                                      "and its races were not searched.");
    }
}

/* Something that no wrapper saw may have freed a lock, or may yet send a signal or wake a futex. So each
 * thread that waits for a lock tries it once more, and then all wait a while on the real clock. Conditions
 * are left alone, since waking those would hide a lost signal. Returns whether to go on idling. */
static bool put_off_deadlock(void) {
    static uint64_t step = GS_FOREVER, end;
    if (step != gs_sched.steps) {
        step = gs_sched.steps;
        end = gs_real_time() + DEADLOCK_PATIENCE;
        FOR_EACH_THREAD (thread) {
            enum gs_wait_kind kind = thread->state == GS_BLOCKED ? thread->wait->kind : GS_WAIT_NONE;
            if ((kind >= GS_WAIT_MUTEX && kind <= GS_WAIT_SPINLOCK) || kind == GS_WAIT_SEMAPHORE ||
                kind == GS_WAIT_PYTHON_LOCK)
                gs_end_wait(thread, GS_WOKEN);
        }
    }
    if (gs_real_time() >= end)
        return false;
    gs_syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = LONGEST_NAP});
    gs_show_progress();
    return true;
}

static bool end_a_stall_early(void) {
    const struct gs_thread *first = TAILQ_FIRST(&gs_sched.timers);
    return first && (first->wait->kind != GS_WAIT_SLEEP || gs.plan.sleepless_stalls) && gs_end_stalls(1);
}

/* Whether something outside the run could wake a thread. The answer takes system calls, and a process may be
 * asked many times before one of its threads has run again. */
static bool is_open(bool *foreign_threads) {
    static uint64_t closed_epoch = GS_FOREVER, closed_step;
    if (closed_epoch == gs_sched.epoch && closed_step == gs_sched.steps)
        return false;
    *foreign_threads = gs_has_foreign_threads(gs_sched.next_deadline == GS_FOREVER);
    if (*foreign_threads || gs_sched.loose || widest_reach() == GS_REACH_WORLD)
        return true;
    closed_epoch = gs_sched.epoch;
    closed_step = gs_sched.steps;
    return false;
}

/* Sleeps on behalf of all processes, each of which then looks at its waits again. */
static void nap_for_family(uint64_t deadline, bool time_passes) {
    struct gs_family *family = &gs.channel->family;
    uint64_t nap = family->nap + family->nap / 2 + SHORTEST_NAP, before = gs_real_time();
    uint64_t left = deadline > gs_clock.now ? deadline - gs_clock.now : 0;
    family->nap = nap = nap < LONGEST_NAP ? nap : LONGEST_NAP;
    gs.process->running = 0;
    gs_syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = (long)(left < nap ? left : nap)});
    gs.process->running = *gs_thread_tid(gs_self);
    family->changes++;
    if (!time_passes)
        return;
    gs.channel->tally.outside = true;
    gs_clock_skip(gs_real_time() - before);
}

static void jump_to(uint64_t deadline) {
    uint64_t length = deadline > gs_clock.now ? deadline - gs_clock.now : 0;
    gs.channel->tally.skipped += length;
    gs_clock_skip(length);
}

/* No thread of any process can run. If none can ever wake, each process says so, and the supervisor collects
 * the stacks of all. */
static void wait_with_family(bool open) {
    struct gs_outlook outlook = gs_family_outlook();
    const struct gs_seat *own = gs_member.seat;
    if (own->deadline <= outlook.deadline) {
        outlook.deadline = own->deadline;
        outlook.first = own->first_wait;
    }
    bool timed = outlook.deadline != GS_FOREVER;
    if (gs.plan.timeless_stalls && outlook.first != GS_WAIT_SLEEP && (own->has_stall || outlook.stalled)) {
        if (!gs_end_stalls(1)) {
            outlook.stalled->must_end_stall = true;
            gs.channel->family.changes++;
        }
    } else if (open || outlook.is_open || gs_has_outsiders(!timed) || (timed && gs.settings.real_time)) {
        nap_for_family(outlook.deadline, true);
    } else if (timed) {
        if (!gs.is_child)
            gs_sched_hooks.time_jumps();
        jump_to(outlook.deadline);
    } else {
        gs.channel->family.is_stuck = true;
        nap_for_family(GS_FOREVER, false);
    }
}

static void idle_in_family(void) {
    bool foreign_threads = false, open = is_open(&foreign_threads);
    bool stuck = !open && gs_sched.next_deadline == GS_FOREVER;
    if (stuck && gs.settings.patient)
        stuck = gs.channel->family.is_stuck && !put_off_deadlock();
    note_what_is_outside(false, foreign_threads && gs_sched.next_deadline == GS_FOREVER);
    if (foreign_threads && gs.channel->family.nap == LONGEST_NAP)
        gs_wake_all_spuriously();
    if (gs_oldest_that_can_run())
        return;
    gs.process->stuck = stuck;
    gs.process->idle_polls++;
    if (!gs_family_rest(open))
        wait_with_family(open);
}

void gs_idle(void) {
    uint64_t epoch = gs_sched.epoch;
    if (gs.channel->released)
        gs_run_freely();
    if (gs.settings.patient)
        gs_syscall(SYS_sched_yield); /* A thread that the kernel has woken needs a moment to say so. */
    gs_check_waits(true);
    if (gs_sched.epoch != epoch)
        return;
    if (gs_member.seat && (gs_has_family() || !gs_has_family_turn())) {
        idle_in_family();
        return;
    }
    if (gs.plan.timeless_stalls && end_a_stall_early())
        return;

    bool timed = gs_sched.next_deadline != GS_FOREVER;
    enum gs_reach reach = widest_reach();
    bool foreign_threads = gs_has_foreign_threads(!timed);
    bool open = reach == GS_REACH_WORLD || gs_sched.loose || foreign_threads;
    bool related = gs_has_relatives() || (gs.spawned && reach == GS_REACH_FAMILY);
    if (related && gs_member.seat)
        related = gs_has_outsiders(!timed);
    if (!open && !timed && gs.settings.patient && put_off_deadlock())
        return;
    if (open || related || (timed && gs.settings.real_time)) {
        note_what_is_outside(related, foreign_threads && !timed);
        follow_real_clock(!open && !timed, foreign_threads);
    } else if (timed) {
        gs_sched_hooks.time_jumps();
        jump_to(gs_sched.next_deadline);
        gs_check_waits(false);
    } else {
        gs_sched_hooks.all_blocked();
    }
}

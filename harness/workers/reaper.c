/* gilstress-reaper SCRATCH LD_PRELOAD PROGRAM [ARGUMENT...]
 *
 * Stands between the supervisor and one program under test, so that nothing outlives either. When the
 * program ends, or the pipe on descriptor 3 closes because the supervisor wants it to or has been killed, the
 * reaper kills every descendant and removes the scratch folder. */
#include "common/tree.h"
#include "protocol/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define LIFELINE 3

/* The program gets a process group of its own, but must not lead it: a leader cannot call setsid(), as a run
 * that is forked from a snapshot can. So a child founds the group and ends at once. The group lasts as long
 * as that child has not been awaited, or has other members. */
static pid_t found_group(void) {
    pid_t founder = fork();
    if (founder == 0)
        _exit(0);
    return founder > 0 && setpgid(founder, founder) == 0 ? founder : 0;
}

static _Noreturn void become_program(struct gs_channel *channel, pid_t group, const char *preload,
                                     char **arguments) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    close(LIFELINE);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    if (!getenv("GILSTRESS_KEEP_ASLR"))
        personality(ADDR_NO_RANDOMIZE); /* containers forbid this, and runs repeat without it too */
    if (!channel->settings.debugger) {
        setpgid(0, group);
        setenv("LD_PRELOAD", preload, 1);
    }
    /* Under SCHED_BATCH a woken thread does not preempt its waker. The waker is about to sleep anyway, so a
     * preemption would only cost time. */
    if (!channel->settings.chaos && sched_getscheduler(0) == SCHED_OTHER)
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    execvp(arguments[0], arguments);
    snprintf(channel->refusal, sizeof channel->refusal, "cannot run %s: %s", arguments[0], strerror(errno));
    channel->refusal_status = 125;
    _exit(125);
}

static int await_program(pid_t program, int signals) {
    struct pollfd watched[] = {{LIFELINE, POLLIN, 0}, {signals, POLLIN, 0}};
    struct signalfd_siginfo signal;
    while (poll(watched, 2, -1) < 0 || !watched[0].revents) {
        int status;
        if (read(signals, &signal, sizeof signal) < 0)
            continue;
        for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG | __WALL)) > 0;)
            if (ended == program)
                return status;
    }
    return SIGKILL;
}

static bool kill_process(pid_t pid, void *unused) {
    (void)unused;
    kill(pid, SIGKILL);
    return true;
}

static void kill_descendants(void) {
    for (pid_t ended; (ended = waitpid(-1, NULL, WNOHANG | __WALL)) >= 0;)
        if (ended == 0) {
            for_each_descendant(getpid(), kill_process, NULL);
            waitpid(-1, NULL, __WALL);
        }
}

int main(int count, char **arguments) {
    const char *path = getenv(GS_CHANNEL_VARIABLE);
    if (count < 4 || !path) {
        fputs("gilstress-reaper is a part of gilstress, and is not run by hand\n", stderr);
        return 2;
    }
    int fd = open(path, O_RDWR | O_CLOEXEC);
    struct gs_channel *channel = mmap(NULL, sizeof *channel, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    pid_t group = channel == MAP_FAILED || channel->settings.debugger ? 0 : found_group();
    pid_t program = channel == MAP_FAILED ? -1 : fork();
    if (program == 0)
        become_program(channel, group, arguments[2], arguments + 3);
    if (program > 0 && group)
        /* The child makes this call too. But if we awaited the founder before the child ran, the group would
         * be gone. */
        setpgid(program, group);
    if (program < 0)
        perror("gilstress-reaper");
    int status = program < 0 ? 0 : await_program(program, signalfd(-1, &all, SFD_NONBLOCK));
    kill_descendants();
    remove_tree(arguments[1]);
    if (program < 0)
        return 125;
    channel->program_status = status;
    channel->state = GS_GONE;
    syscall(SYS_futex, &channel->state, FUTEX_WAKE, INT32_MAX);
    return 0;
}

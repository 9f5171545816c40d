/* The least that a run from a snapshot could cost. */
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

void fork_and_wait(int times) {
    while (times--) {
        long child = syscall(SYS_fork);
        if (child == 0)
            syscall(SYS_exit_group, 0);
        waitpid((pid_t)child, NULL, 0);
    }
}

// expect: clean
// runs: 5
// Each form of exec passes its arguments and environment on, and the alarm goes on running in the new
// program.
#include "check.h"
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

enum form { L, LE, LP, V, VP, VPE, BY_DESCRIPTOR, AT, FORM_COUNT };

#define SHELL "/bin/sh"
#define SCRIPT "test \"$WORD\" = kept && exec sleep 0.02"

static void become_shell(enum form form) {
    char *arguments[] = {"sh", "-c", SCRIPT, NULL}, *own[] = {"WORD=kept", "PATH=/usr/bin:/bin", NULL};
    bool inherits = form == L || form == LP || form == V || form == VP;
    OK(setenv("WORD", inherits ? "kept" : "lost", true));
    if (form == L)
        execl(SHELL, "sh", "-c", SCRIPT, NULL);
    else if (form == LE)
        execle(SHELL, "sh", "-c", SCRIPT, NULL, own);
    else if (form == LP)
        execlp("sh", "sh", "-c", SCRIPT, NULL);
    else if (form == V)
        execv(SHELL, arguments);
    else if (form == VP)
        execvp("sh", arguments);
    else if (form == VPE)
        execvpe("sh", arguments, own);
    else if (form == BY_DESCRIPTOR)
        fexecve(open(SHELL, O_RDONLY), arguments, own);
    else
        execveat(AT_FDCWD, SHELL, arguments, own, 0);
}

static int status_of_child(void) {
    int status;
    CHECK(wait(&status) > 0);
    return status;
}

int main(int count, char **arguments) {
    if (count > 1) {
        CHECK(alarm(0) > 900);
        CHECK(now(CLOCK_MONOTONIC) >= atoll(arguments[1]));
        return 0;
    }
    for (enum form form = 0; form < FORM_COUNT; form++) {
        if (fork() == 0) {
            alarm(1000);
            become_shell(form);
            abort();
        }
        OK(status_of_child());
    }
    if (fork() == 0) {
        ualarm(20000, 0);
        execlp("sleep", "sleep", "1000", NULL);
        abort();
    }
    CHECK(WTERMSIG(status_of_child()) == SIGALRM);

    char time[32];
    alarm(1000);
    CHECK(execl("/no/such/program", "none", NULL) == -1 && errno == ENOENT);
    sleep(1);
    snprintf(time, sizeof time, "%lld", (long long)now(CLOCK_MONOTONIC));
    execl("/proc/self/exe", arguments[0], time, NULL);
    abort();
}

/* libFuzzer's entry points: each input goes to the supervisor, and its counters come back. */
#include "client.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((used, section("__libfuzzer_extra_counters"))) static uint8_t counters[GS_COUNTERS];
static struct gs_feedback feedback;
static int link_socket = -1;
static pid_t supervisor; /* 0 if it started us */

static bool await_feedback(void) {
    ssize_t size;
    while ((size = recv(link_socket, &feedback, sizeof feedback, 0)) < 0 && errno == EINTR)
        continue;
    return size == sizeof feedback;
}

/* Returns the supervisor's exit status, once it has reported and tidied up. */
static int hang_up(void) {
    static int status;
    close(link_socket);
    link_socket = -1;
    while (supervisor && waitpid(supervisor, &status, 0) < 0 && errno == EINTR)
        continue;
    supervisor = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_CANNOT_TEST;
}

/* With --keep-going or --strict, the verdict comes only now. */
static void finish(void) {
    int status = hang_up();
    if (status != EXIT_AS_EXPECTED)
        _exit(status);
}

static void start_supervisor(const struct strings *target) {
    struct strings command = {0}, environment = current_environment();
    AUTO_FREE char *program = resource_path("../../bin/gilstress");
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) != 0)
        die(EXIT_CANNOT_TEST, "cannot make a socket: %m");
    link_socket = ends[0];
    fcntl(link_socket, F_SETFD, FD_CLOEXEC);
    AUTO_FREE char *variable = format(GS_FUZZ_LINK_VARIABLE "=%d", ends[1]);
    set_variable(&environment, variable);
    strings_add(&command, "%s", program);
    strings_add(&command, "fuzz");
    strings_add_all(&command, target);
    if ((errno = posix_spawn(&supervisor, program, NULL, NULL, command.items, environment.items)))
        die(EXIT_CANNOT_TEST, "cannot start %s: %m", program);
    close(ends[1]);
    strings_free(&command);
    strings_free(&environment);
    atexit(finish);
}

/* Returns only if the supervisor has ended because of a failure. Otherwise it ends the process with _exit(),
 * since libFuzzer would take exit() for a crash. */
static void leave_unless_failed(void) {
    int status = hang_up();
    if (status != EXIT_UNEXPECTED)
        _exit(status);
}

int LLVMFuzzerInitialize(int *count, char ***arguments) {
    const char *given_socket = getenv(GS_FUZZ_LINK_VARIABLE);
    if (given_socket) {
        link_socket = atoi(given_socket);
    } else {
        struct strings given = take_arguments(count, arguments);
        if (only_delegates(*arguments))
            return 0;
        struct strings target = target_arguments(&given);
        start_supervisor(&target);
        strings_free(&given);
        strings_free(&target);
    }
    /* Set-up is over before libFuzzer starts its clocks. A program that fails unstressed crashes on any
     * input. */
    if (!await_feedback())
        leave_unless_failed();
    takes_data = feedback.takes_data;
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct gs_fuzz_request unit;
    read_unit(&unit, data, size);
    if (send(link_socket, &unit, size_of_unit(&unit), MSG_NOSIGNAL) < 0 || !await_feedback()) {
        leave_unless_failed();
        abort();
    }
    memcpy(counters, feedback.counters, sizeof counters);
    counters[0] = 1; /* libFuzzer gives up on a target that shows it no coverage at all */
    forget_last_witness();
    learn_places(&unit, &feedback);
    learn_comparisons(&unit, &feedback);
    return 0;
}

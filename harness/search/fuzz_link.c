/* One libFuzzer process, and the socket to it. */
#include "common/spawn.h"
#include "search/fuzz.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define LIBFUZZER_SOCKET 3   /* the descriptor that the socket has in libFuzzer */
#define POLL_MILLISECONDS 20 /* between checks for Ctrl-C while we wait for an input */
#define LOG_SHOWN 1500       /* bytes from the end of libFuzzer's output */
#define BINARY "../../bin/gilstress-fuzz-schedule"

bool build_libfuzzer(struct problem *problem) {
    AUTO_FREE char *installed = resource_path(BINARY);
    if (!is_checkout())
        return is_file(installed) ||
               refuse(problem, EXIT_CANNOT_TEST,
                      "this gilstress was built without libFuzzer: sudo apt-get install libclang-rt-dev, "
                      "then build and install it again");
    struct strings command = {0};
    AUTO_FREE char *script = resource_path("fuzz/build"), *folder = resource_path("../..");
    strings_add(&command, "%s", script);
    strings_add(&command, "schedule");
    strings_add(&command, "%s", folder);
    int status = run_program(&command, NULL, NULL, NULL);
    strings_free(&command);
    return status == 0 || refuse(problem, EXIT_CANNOT_TEST, "the libFuzzer target could not be built");
}

static struct strings command_for(const struct strings *corpus, const struct search *search, unsigned job) {
    struct strings command = {0};
    AUTO_FREE char *binary = resource_path(BINARY);
    uint64_t seed = gs_mix(gs_mix(search->seed, search->shard), job);
    strings_add(&command, "%s", binary);
    strings_add(&command, "-seed=%lu", seed % INT32_MAX + 1);
    /* Jobs share new inputs by reloading the folder. A single job does not reload, and so stays
     * repeatable. */
    strings_add(&command, "-reload=%d", search->jobs > 1 || search->shards > 1);
    /* The time limit is the watchdog's. */
    strings_add(&command, "-timeout=0");
    strings_add(&command, "-report_slow_units=%d", INT32_MAX);
    strings_add(&command, "-verbosity=0");
    strings_add_all(&command, corpus);
    return command;
}

/* libFuzzer gets a session of its own, so that Ctrl-C does not stop it halfway through a file of the
 * corpus. */
void link_start(struct fuzz_link *link, const struct strings *corpus, const struct search *search,
                unsigned job) {
    struct strings command = command_for(corpus, search, job), environment = current_environment();
    AUTO_FREE char *variable = format(GS_FUZZ_LINK_VARIABLE "=%d", LIBFUZZER_SOCKET);
    int ends[2];
    link->log = memfd_create("libfuzzer", MFD_CLOEXEC);
    if (link->log < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        die(EXIT_CANNOT_TEST, "cannot make a socket for libFuzzer: %m");
    set_variable(&environment, variable);
    struct spawn how = {.program = *command.items,
                        .arguments = command.items,
                        .environment = environment.items,
                        .close_from = LIBFUZZER_SOCKET + 1,
                        .new_session = true};
    spawn_give(&how, link->log, STDOUT_FILENO);
    spawn_give(&how, link->log, STDERR_FILENO);
    spawn_give(&how, ends[1], LIBFUZZER_SOCKET);
    if ((errno = spawn(&how, &link->pid)))
        die(EXIT_CANNOT_TEST, "cannot start %s: %m", *command.items);
    strings_free(&command);
    strings_free(&environment);
    close(ends[1]);
    link->socket = ends[0];
}

void link_answer(struct fuzz_link *link, struct gs_feedback *feedback) {
    AUTO_FREE struct gs_feedback *blank = feedback ? NULL : allocate(sizeof *blank);
    feedback = feedback ? feedback : blank;
    feedback->takes_data = link->takes_data;
    link->answered = true;
    link->ended |= send(link->socket, feedback, sizeof *feedback, MSG_NOSIGNAL) < 0;
}

bool link_receive(struct fuzz_link *link, const struct worker *worker, struct gs_fuzz_request *request) {
    if (!link->answered)
        link_answer(link, NULL);
    while (!link->ended && poll(&(struct pollfd){link->socket, POLLIN, 0}, 1, POLL_MILLISECONDS) <= 0)
        if (interrupted || worker->cancelled)
            return false;
    link->answered = false;
    ssize_t size = link->ended ? 0 : recv(link->socket, request, sizeof *request, 0);
    link->ended = size < (ssize_t)offsetof(struct gs_fuzz_request, data.bytes) ||
                  request->input.count > GS_MAX_RULES || request->data.size > GS_MAX_DATA;
    return !link->ended;
}

void link_finish(struct fuzz_link *link, struct problem *problem) {
    if (!link->pid)
        return;
    close(link->socket);
    while (waitpid(link->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    AUTO_FREE char *log = read_tail(link->log, LOG_SHOWN);
    close(link->log);
    if (link->ended && !problem->message)
        refuse(problem, EXIT_CANNOT_TEST, "libFuzzer ended before the budget did:\n%s", log);
}

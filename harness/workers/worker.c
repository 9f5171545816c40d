#include "workers/worker.h"

#include "common/spawn.h"
#include "common/tree.h"
#include "workers/decoder.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* A replay of an earlier revision gets the paths that it got then. See path_of_descriptor(). */
#define FIRST_PADDED_REVISION 3
/* The descriptor on which the reaper expects its pipe from us. When the pipe closes, it ends the program. */
#define LIFELINE 3
/* Bytes of the access log that stay in memory, since the next profile would only have to get them again. */
#define KEPT_ACCESSES_SIZE (4u << 20)
/* A lender takes a few runs to pay for itself, and many searches end sooner. */
#define RUNS_BEFORE_BORROWING 4
#define ERRORS_SHOWN 1024 /* bytes from the end of standard error, enough for the loader's complaint */

static int memory_file(const char *name) {
    int fd = memfd_create(name, MFD_CLOEXEC);
    if (fd < 0)
        die(EXIT_CANNOT_TEST, "cannot make a file in memory: %m");
    return fd;
}

struct gs_settings settings_for(const struct spec *spec, struct gs_settings settings) {
    AUTO_FREE char *preload = strings_join(&spec->preload, ",");
    bool automatic = spec->kind == TARGET_PROGRAM && spec->snapshot != SNAPSHOT_MANUAL;
    snprintf(settings.preload, sizeof settings.preload, "%s", preload);
    settings.snapshot = automatic ? GS_SNAPSHOT_AUTOMATIC : GS_SNAPSHOT_WHEN_ASKED;
    settings.cold |= spec->snapshot == SNAPSHOT_NONE;
    return settings;
}

struct worker *worker_new(const struct target *target, const struct gs_settings *settings, int processor) {
    struct worker *worker = allocate(sizeof *worker);
    AUTO_FREE char *runtime = resource_path("libgilstress.so");
    *worker = (struct worker){.target = target,
                              .settings = *settings,
                              .processor = settings->chaos ? -1 : processor,
                              .channel_fd = memory_file("gilstress-channel"),
                              .runtime_fd = open(runtime, O_RDONLY | O_CLOEXEC),
                              .output = {memory_file("stdout"), memory_file("stderr")}};
    strings_add_all(&worker->order, &target->spec.order);
    if (worker->runtime_fd < 0)
        die(EXIT_CANNOT_TEST, "cannot open the runtime %s: %m", runtime);
    worker->channel =
        ftruncate(worker->channel_fd, sizeof *worker->channel) == 0
            ? mmap(NULL, sizeof *worker->channel, PROT_READ | PROT_WRITE, MAP_SHARED, worker->channel_fd, 0)
            : MAP_FAILED;
    if (worker->channel == MAP_FAILED)
        die(EXIT_CANNOT_TEST, "cannot map shared memory: %m");
    for (int i = 0; i < 2; i++)
        fcntl(worker->output[i], F_SETFL, O_APPEND);
    return worker;
}

void worker_stop(struct worker *worker) {
    if (!worker->reaper)
        return;
    close(worker->lifeline);
    while (waitpid(worker->reaper, NULL, 0) < 0 && errno == EINTR)
        continue;
    remove_tree(worker->scratch); /* in case the reaper could not */
    free(worker->scratch);
    scratch_free(worker->mark.scratch);
    worker->mark.scratch = NULL;
    worker->reaper = 0;
    worker->at_snapshot = false;
}

void worker_free(struct worker *worker) {
    if (!worker)
        return;
    worker_stop(worker);
    strings_free(&worker->order);
    munmap(worker->channel, sizeof *worker->channel);
    close(worker->channel_fd);
    close(worker->runtime_fd);
    close(worker->output[0]);
    close(worker->output[1]);
    free(worker);
}

void worker_set_profile(struct worker *worker, const struct gs_profile *profile) {
    worker->profile = profile;
    if (worker->reaper)
        worker->channel->profile = *profile;
}

static void cut_output(struct worker *worker) {
    for (int i = 0; i < 2; i++)
        if (lseek(worker->output[i], 0, SEEK_END) != worker->mark.output[i] &&
            ftruncate(worker->output[i], worker->mark.output[i]) != 0)
            die(EXIT_CANNOT_TEST, "cannot empty the program's output: %m");
}

static uint64_t began;

__attribute__((constructor)) static void note_beginning(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    began = now.tv_sec * 1000000000ull + now.tv_nsec;
}

static void reset_channel(struct worker *worker) {
    struct gs_channel *channel = worker->channel;
    memset(channel, 0, offsetof(struct gs_channel, given));
    channel->version = GS_PROTOCOL_VERSION;
    channel->size = sizeof *channel;
    channel->settings = worker->settings;
    channel->began = began;
    AUTO_FREE char *decoder = absolute_path(decoder_path());
    snprintf(channel->decoder, sizeof channel->decoder, "%s", decoder);
    AUTO_FREE char *packages = resource_path("python");
    snprintf(channel->packages, sizeof channel->packages, "%s", packages);
    channel->process_count = 1;
    channel->log_size = GS_LOG_START;
    if (worker->profile)
        channel->profile = *worker->profile;
    worker->mark.output[0] = worker->mark.output[1] = 0;
    cut_output(worker);
}

/* The runtime must not be loaded into gdb, so gdb is told to set LD_PRELOAD for the program alone. */
static void add_debugger(struct strings *command, const char *preload) {
    AUTO_FREE char *variable = format("LD_PRELOAD=%s", preload), *quoted = shell_quote(variable);
    strings_add(command, "gdb");
    strings_add(command, "-q");
    strings_add(command, "--eval-command=set exec-wrapper env %s", quoted);
    /* The runtime faults on purpose while it reads what may be freed. At a real failure it raises SIGTRAP. */
    strings_add(command,
                "--eval-command=handle SIG%d SIGSEGV SIGBUS SIGABRT SIGFPE SIGILL nostop noprint pass",
                GS_NUDGE_SIGNAL);
    strings_add(command, "--eval-command=run");
    strings_add(command, "--args");
}

static void spawn_reaper(struct worker *worker, const char *reaper, const struct strings *command,
                         const struct strings *environment) {
    int lifeline[2];
    if (pipe2(lifeline, O_CLOEXEC) != 0)
        die(EXIT_CANNOT_TEST, "cannot make a pipe: %m");
    struct spawn how = {.program = reaper,
                        .arguments = command->items,
                        .environment = environment->items,
                        .folder = worker->target->spec.directory,
                        .close_from = LIFELINE + 1,
                        .new_session = !worker->settings.debugger,
                        .default_signals = true};
    if (!worker->settings.debugger) {
        spawn_give(&how, SPAWN_NO_INPUT, STDIN_FILENO);
        spawn_give(&how, worker->output[0], STDOUT_FILENO);
        spawn_give(&how, worker->output[1], STDERR_FILENO);
    }
    spawn_give(&how, lifeline[0], LIFELINE);
    errno = spawn(&how, &worker->reaper);
    if (errno) {
        rmdir(worker->scratch);
        die(EXIT_CANNOT_TEST, "cannot start %s: %m", reaper);
    }
    close(lifeline[0]);
    worker->lifeline = lifeline[1];
}

/* The path by which the program opens one of our descriptors. Slashes pad it to one length. Python keeps its
 * environment in objects, whose sizes decide where later objects lie, and on a free-threaded build that can
 * change the number of steps. So the length must not differ between a search and a replay. */
static char *path_of_descriptor(const struct worker *worker, int fd) {
    static const char padding[] =
        "//////////////////"; /* as long as "PID/fd/FD" with seven digits for each */
    AUTO_FREE char *end = format("%d/fd/%d", getpid(), fd);
    bool pads = worker->settings.revision >= FIRST_PADDED_REVISION;
    return format("/proc/%s%s", pads ? padding + strnlen(end, sizeof padding - 1) : "", end);
}

/* The program is given the channel and the runtime as paths to our descriptors in /proc. A child that closes
 * its own descriptors can still open those paths. And they hold no space, which LD_PRELOAD cannot express. */
void worker_launch(struct worker *worker) {
    if (worker->reaper)
        return;
    move_to_processor(worker->processor);
    reset_channel(worker);
    const char *chosen = getenv("TMPDIR");
    AUTO_FREE char *temporary = absolute_path(chosen && *chosen ? chosen : "/tmp");
    if (!mkdtemp(worker->scratch = format("%s/gilstress-XXXXXX", temporary)))
        die(EXIT_CANNOT_TEST, "cannot make a folder in %s: %m", temporary);

    struct strings command = {0}, environment = {0};
    const char *own_preload = get_variable(&worker->target->environment, "LD_PRELOAD");
    AUTO_FREE char *runtime = path_of_descriptor(worker, worker->runtime_fd);
    AUTO_FREE char *preload = format("%s %s", own_preload ? own_preload : "", runtime);
    AUTO_FREE char *reaper = resource_path("gilstress-reaper"),
                   *scratch = format("TMPDIR=%s", worker->scratch);
    AUTO_FREE char *channel_path = path_of_descriptor(worker, worker->channel_fd);
    AUTO_FREE char *channel = format(GS_CHANNEL_VARIABLE "=%s", channel_path);
    strings_add_all(&environment, &worker->target->environment);
    set_variable(&environment, "LD_PRELOAD=");
    set_variable(&environment, scratch);
    set_variable(&environment, channel);
    strings_add(&command, "%s", reaper);
    strings_add(&command, "%s", worker->scratch);
    strings_add(&command, "%s", preload);
    if (worker->settings.debugger)
        add_debugger(&command, preload);
    strings_add_all(&command, &worker->target->arguments);
    strings_add_all(&command, &worker->order);
    spawn_reaper(worker, reaper, &command, &environment);
    strings_free(&command);
    strings_free(&environment);
}

static struct outcome await(struct worker *worker, enum gs_state state, struct limits limits) {
    struct gs_channel *channel = worker->channel;
    double start = seconds_now();
    struct outcome outcome = {.channel = channel,
                              .ending = watch(worker, state, limits),
                              .output = {worker->output[0], worker->output[1]}};
    outcome.seconds = seconds_now() - start;
    outcome.limit = outcome.ending == ENDED_OUTPUT_LIMIT   ? OUTPUT_LIMIT_MB
                    : outcome.ending == ENDED_MEMORY_LIMIT ? limits.memory
                                                           : limits.timeout;
    if (channel->state != GS_READY)
        worker_stop(worker);
    outcome.status = worker->reaper ? channel->run_status : channel->program_status;
    if (channel->is_spent)
        worker_stop(worker);
    return outcome;
}

static void load_schedule(struct gs_channel *channel, const struct schedule *schedule) {
    channel->plan = schedule->plan;
    if (schedule->plan.data)
        data_get(schedule->plan.data, &channel->data);
    if (schedule->plan.feeds_back)
        memset(&channel->feedback, 0, sizeof channel->feedback);
    channel->given_count = schedule->count < GS_MAX_OVERRIDES ? schedule->count : GS_MAX_OVERRIDES;
    if (!channel->given_count)
        return;
    memcpy(channel->given, schedule->overrides, channel->given_count * sizeof *channel->given);
    qsort(channel->given, channel->given_count, sizeof *channel->given, gs_override_compare);
}

static void return_to_mark(struct worker *worker, const struct schedule *schedule) {
    struct gs_channel *channel = worker->channel;
    scratch_restore(worker->scratch, worker->mark.scratch);
    cut_output(worker);
    load_schedule(channel, schedule);
    /* Set-up does not use these costs, so they may change from one run to the next. */
    channel->settings.step_cost = worker->settings.step_cost;
    channel->settings.reading_cost = worker->settings.reading_cost;
    /* These two would change what comes before the checkpoint. */
    if (worker->prelude.checkpoint.count) {
        channel->plan.entropy = worker->prelude.entropy;
        channel->plan.withhold = worker->prelude.withhold;
    }
    memset(&channel->tally, 0, sizeof channel->tally);
    memset(channel->processes, 0, sizeof *channel->processes);
    memset(&channel->family, 0, sizeof channel->family);
    channel->tally.execs = worker->mark.execs;
    channel->log_size = worker->mark.log_size;
    channel->process_count = worker->mark.process_count;
    channel->made_count = 0;
    channel->latest_time = 0;
    channel->failed = channel->unwinding = channel->released = false;
    channel->request = GS_REQUEST_PROGRESS;
}

static void leave_ready(struct gs_channel *channel, enum gs_state state) {
    uint32_t ready = GS_READY;
    atomic_compare_exchange_strong(&channel->state, &ready, state);
    syscall(SYS_futex, &channel->state, FUTEX_WAKE, INT32_MAX);
}

static void take_mark(struct worker *worker) {
    worker->mark.pid = worker->channel->processes->pid;
    worker->mark.log_size = worker->channel->log_size;
    worker->mark.process_count = worker->channel->process_count;
    worker->mark.execs = worker->channel->tally.execs;
    for (int i = 0; i < 2; i++)
        worker->mark.output[i] = lseek(worker->output[i], 0, SEEK_END);
    scratch_free(worker->mark.scratch);
    worker->mark.scratch = scratch_save(worker->scratch);
}

static struct outcome make_run(struct worker *worker, const struct schedule *schedule, struct limits limits) {
    return_to_mark(worker, schedule);
    leave_ready(worker->channel, GS_START);
    return await(worker, GS_START, limits);
}

bool worker_prepare(struct worker *worker, struct limits limits, struct outcome *outcome) {
    move_to_processor(worker->processor);
    if (worker->at_snapshot)
        return true;
    worker_launch(worker);
    if (limits.timeout && limits.timeout < SET_UP_LIMIT &&
        worker->settings.snapshot == GS_SNAPSHOT_WHEN_ASKED)
        limits.timeout = SET_UP_LIMIT;
    *outcome = await(worker, GS_SETTING_UP, limits);
    if (worker->reaper && worker->prelude.checkpoint.count) {
        take_mark(worker);
        *outcome = make_run(worker, &(struct schedule){.plan = worker->prelude}, limits);
    }
    if (!worker->reaper)
        return false;
    take_mark(worker);
    return worker->at_snapshot = true;
}

struct outcome worker_run(struct worker *worker, const struct schedule *schedule, struct limits limits) {
    struct outcome outcome;
    if (!worker_prepare(worker, limits, &outcome)) {
        worker->channel->plan = schedule->plan;
        return outcome;
    }
    return make_run(worker, schedule, limits);
}

struct outcome worker_run_quickly(struct worker *worker, const struct schedule *schedule,
                                  struct limits limits) {
    struct gs_channel *channel = worker->channel;
    bool borrows = ++worker->quick_runs > RUNS_BEFORE_BORROWING && worker->at_snapshot &&
                   !worker->never_borrows && !worker->settings.chaos;
    channel->may_borrow = borrows;
    struct outcome outcome = worker_run(worker, schedule, limits);
    channel->may_borrow = false;
    /* A failure that depends on things outside may not come again, and a hang is too slow to make twice. Both
     * are left to confirmation, which never borrows. */
    worker->never_borrows |= channel->tally.outside;
    if (!channel->tally.borrowed || channel->tally.outside || outcome.ending != ENDED_BY_ITSELF ||
        !outcome_failed(&outcome))
        return outcome;
    outcome = worker_run(worker, schedule, limits);
    worker->never_borrows |= outcome.ending == ENDED_BY_ITSELF && !outcome_failed(&outcome);
    return outcome;
}

void worker_move_on(struct worker *worker) {
    struct gs_channel *channel = worker->channel;
    worker->profile = NULL;
    worker->quick_runs = 0;
    worker->settings.step_cost = worker->settings.reading_cost = 0;
    if (!worker->at_snapshot)
        return;
    worker->mark.output[0] = worker->mark.output[1] = 0;
    return_to_mark(worker, &(struct schedule){0});
    scratch_free(worker->mark.scratch);
    worker->mark.scratch = NULL;
    worker->at_snapshot = false;
    memset(&channel->profile, 0, sizeof channel->profile);
    channel->processes->pid = worker->mark.pid;
    channel->settings = worker->settings;
    channel->started = channel->refusal_status = *channel->why_cold = 0;
    leave_ready(channel, GS_SETTING_UP);
}

bool outcome_is_usable(const struct worker *worker, const struct outcome *outcome, struct problem *problem) {
    const struct gs_channel *channel = outcome->channel;
    const char *program = worker->target->arguments.items[0];
    if (outcome->ending == ENDED_CANCELLED)
        return refuse(problem, EXIT_CANNOT_TEST, "interrupted before the first run had ended");
    if (channel->refusal_status)
        return refuse(problem, channel->refusal_status == EXIT_USAGE ? EXIT_USAGE : EXIT_CANNOT_TEST, "%.*s",
                      (int)sizeof channel->refusal, channel->refusal);
    if (!channel->loaded) {
        AUTO_FREE char *errors = read_tail(outcome->output[1], ERRORS_SHOWN);
        return refuse(problem, EXIT_CANNOT_TEST,
                      "the runtime did not load into %s. Check that it starts without gilstress, and that it "
                      "uses glibc 2.28 or newer.\n%s",
                      program, errors);
    }
    return *channel->python_version || worker->target->spec.kind == TARGET_PROGRAM ||
           refuse(problem, EXIT_CANNOT_TEST, "%s is not CPython, the only Python that gilstress supports",
                  program);
}

void worker_drop_accesses(struct worker *worker) {
    struct gs_access_log *log = &worker->channel->accesses;
    uintptr_t page = getpagesize(), start = ((uintptr_t)log->records + KEPT_ACCESSES_SIZE) & ~(page - 1);
    madvise((void *)start, ((uintptr_t)&log->next & ~(page - 1)) - start, MADV_REMOVE);
}

struct schedule schedule_of(const struct outcome *outcome) {
    const struct gs_channel *channel = outcome->channel;
    struct schedule schedule = {channel->plan, NULL, 0};
    for (size_t i = 0; i < channel->made_count && i < GS_MAX_OVERRIDES; i++)
        if (channel->made[i].event < GS_EV_COUNT && channel->made[i].action < GS_CHECK)
            *APPEND(schedule.overrides, schedule.count) = channel->made[i];
    schedule.plan.calibrate = schedule.plan.by_site = schedule.plan.observe = false;
    schedule.plan.file_log = GS_LOG_NO_FILES;
    schedule.plan.feeds_back = false;
    schedule.plan.checkpoint = (struct gs_checkpoint){0};
    schedule.plan.hunt = (struct gs_hunt){0};
    if (!channel->settings.chaos)
        schedule.plan.strategy = GS_STRATEGY_GIVEN;
    return schedule;
}

bool schedule_has_stop(const struct schedule *schedule) {
    for (size_t i = 0; i < schedule->count; i++)
        if (schedule->overrides[i].action == GS_STOP)
            return true;
    return false;
}

void schedule_free(struct schedule *schedule) {
    free(schedule->overrides);
    *schedule = (struct schedule){0};
}

/* The readers target: an input is given to each of our own readers, under ASan and UBSan. What one accepts is
 * then used as its callers would use it, so a value that it should have refused shows too. */
#include "protocol/names.h"
#include "report/result_file.h"
#include "target/scenario.h"
#include "verdict/replay.h"

#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The build makes a scenario's folder whose manifest is a link to this descriptor, so no input touches a
 * disk. */
#define INPUT 200
#define INPUT_PATH "/proc/self/fd/200"
#define LOG_WINDOW (64 << 10) /* the most bytes of an input that are used as a log */

static char *scenario_folder;
static FILE *nowhere;

int LLVMFuzzerInitialize(int *count, char ***arguments) {
    (void)count, (void)arguments;
    scenario_folder = resource_path("../../fuzz/readers-scenario");
    if (dup2(memfd_create("input", 0), INPUT) < 0 || !(nowhere = fopen("/dev/null", "we")))
        die(EXIT_CANNOT_TEST, "cannot make a file in memory: %m");
    return 0;
}

/* A reader either succeeds or says why not. */
static bool accepts(bool read, struct problem *problem) {
    if (read == (problem->message != NULL)) {
        fputs(read ? "a reader accepted a file and complained of it\n" : "a reader refused in silence\n",
              stderr);
        abort();
    }
    free(problem->message);
    return read;
}

static void try_replay(void) {
    struct problem problem = {0};
    struct replay replay;
    if (accepts(replay_read(INPUT_PATH, &replay, &problem), &problem)) {
        struct schedule schedule = replay_schedule(&replay, true);
        struct problem unwritten = {0};
        accepts(replay_write("/dev/null", &replay, &unwritten), &unwritten);
        schedule_free(&schedule);
    }
    replay_free(&replay);
}

static void try_manifest(void) {
    struct problem problem = {0};
    struct scenario scenario;
    size_t index;
    json_t *variant;
    if (accepts(scenario_load(scenario_folder, &scenario, &problem), &problem))
        json_array_foreach (scenario.variants, index, variant)
            free(build_folder_of(&scenario, variant, NULL, "out"));
    scenario_free(&scenario);
}

static void try_result(void) {
    struct problem problem = {0};
    struct result result;
    if (!accepts(result_read(INPUT_PATH, &result, &problem), &problem))
        return;
    for (size_t i = 0; i < result.target_count; i++)
        print_target(nowhere, &result.targets[i], result.strict);
    json_decref(result_to_json(&result));
    free(describe_gaps(&result));
    result_free(&result);
}

static void use_log(const struct gs_channel *channel) {
    const struct gs_warning_record *warning;
    const struct gs_event_record *event;
    const struct gs_dump_record *dump;
    FOR_EACH_RECORD (warning, channel, GS_REC_WARNING)
        fprintf(nowhere, "%s %s", gs_warning_names[warning->kind], log_text(channel, warning->text));
    FOR_EACH_RECORD (event, channel, GS_REC_EVENT) {
        const struct gs_stack_record *stack = log_stack(channel, event->stack);
        const char *path = log_thread_path(channel, event->thread);
        fprintf(nowhere, "%s %s", gs_event_names[event->what], path ? path : "");
        if (stack)
            fwrite(stack->pcs, sizeof *stack->pcs, stack->depth, nowhere);
    }
    FOR_EACH_RECORD (dump, channel, GS_REC_DUMP) {
        fputs(gs_wait_names[dump->wait], nowhere);
        fwrite(dump->stack, 1, dump->stack_size, nowhere);
    }
    const struct gs_failure_record *failure = log_failure(&(struct outcome){.channel = channel});
    if (failure)
        fprintf(nowhere, "%s %s %s %p", gs_failure_names[failure->kind], gs_phase_names[failure->phase],
                log_text(channel, failure->message), (void *)log_dump_of(channel, failure->thread));
}

/* The program under test can write anything into the log. The bytes after the input are poisoned, so that
 * ASan reports a read of them. */
static void try_log(const uint8_t *data, size_t size) {
    static struct gs_channel *channel;
    channel = channel ? channel : allocate(sizeof *channel);
    unsigned char *start = channel->log + GS_LOG_START;
    size = size < LOG_WINDOW ? size : LOG_WINDOW;
    ASAN_UNPOISON_MEMORY_REGION(start, 2 * LOG_WINDOW);
    memcpy(start, data, size);
    ASAN_POISON_MEMORY_REGION(start + size, 2 * LOG_WINDOW - size);
    channel->log_size = GS_LOG_START + size;
    use_log(channel);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (ftruncate(INPUT, 0) != 0 || pwrite(INPUT, data, size, 0) != (ssize_t)size)
        die(EXIT_CANNOT_TEST, "cannot write a file in memory: %m");
    try_replay();
    try_manifest();
    try_result();
    try_log(data, size);
    return 0;
}

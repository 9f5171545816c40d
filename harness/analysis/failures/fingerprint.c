/* A fingerprint is a signature and a hash of the places in the program's own code at which it failed. It must
 * be the same for one bug in every run and on every machine. So a place holds no folder, address or thread,
 * and a kind of failure that can show anywhere, such as a second destruction, has no place at all. */
#include "analysis/failures/failures.h"
#include "analysis/story/waits.h"

#include <stdlib.h>
#include <string.h>

#define SAMPLES_OF_A_BUSY_THREAD 8 /* Fewer do not show which of its frames stay and which come and go. */

static void add_place(struct strings *places, char *place) {
    if (place && !strings_contain(places, place))
        strings_add(places, "%s", place);
    free(place);
}

static char *trimmed(char *line) {
    line += strspn(line, " \t");
    for (size_t end = strlen(line); end && strchr(" \t\r", line[end - 1]);)
        line[--end] = 0;
    return line;
}

/* A line is identified by its text, and by how many lines above it have the same text, so that edits
 * elsewhere in the file leave an --ignore valid. Its number is used only if the source cannot be read. */
static char *python_line(const struct frame *frame) {
    AUTO_FREE char *source = *frame->file == '/' ? read_source(frame->file) : NULL;
    AUTO_FREE const char **lines = NULL;
    size_t count = 0, same = 0;
    for (char *rest = source, *line; (int)count < frame->line && (line = strsep(&rest, "\n"));)
        *APPEND(lines, count) = trimmed(line);
    if (!count || (int)count != frame->line)
        return format("%s %s %d", base_name(frame->file), frame->function, frame->line);
    for (size_t i = 0; i < count; i++)
        same += strcmp(lines[i], lines[count - 1]) == 0;
    return format("%s %s %zu %s", base_name(frame->file), frame->function, same, lines[count - 1]);
}

/* The compiler adds suffixes such as .cold and .isra.0 to the functions that it splits. */
static char *native_function(struct failed_run *run, unsigned process, const struct frames *native) {
    const struct frame *frame = own_frame(native);
    char *name = frame ? function_at(run->symbols, process, frame->address) : NULL;
    if (name)
        name[strcspn(name, ". ")] = 0;
    return name;
}

static char *place_of_stack(struct failed_run *run, unsigned process, const struct stack *stack) {
    const struct frame *frame = own_frame(&stack->python);
    return frame ? python_line(frame) : native_function(run, process, &stack->native);
}

static void add_waiters(struct failed_run *run, struct strings *places) {
    struct wait_graph graph = wait_graph_for_signature(run);
    for (const struct waiter *waiter = graph.waiters; waiter < graph.waiters + graph.count; waiter++) {
        /* A thread can lose the GIL anywhere. */
        if (!is_part_of_deadlock(&graph, waiter) || waiter->kind == GS_WAIT_GIL)
            continue;
        struct stack stack = stack_of_dump(run->symbols, waiter->dump);
        add_place(places, place_of_stack(run, waiter->dump->head.process, &stack));
        stack_free(&stack);
    }
    wait_graph_free(&graph);
}

static char *python_function(const struct frames *frames) {
    const struct frame *frame = own_frame(frames);
    return frame ? format("%s %s", base_name(frame->file), frame->function) : NULL;
}

/* How many of the outermost frames are in the same functions, up to `most`. */
static size_t shared_depth(const struct frames *a, const struct frames *b, size_t most) {
    size_t depth = 0;
    while (depth < most && depth < b->count &&
           strcmp(a->items[a->count - 1 - depth].function, b->items[b->count - 1 - depth].function) == 0)
        depth++;
    return depth;
}

/* The loop that does not end is in the innermost frame that all samples of the thread have. */
static char *looping_function(const struct gs_channel *channel, uint32_t thread) {
    const struct gs_sample_record *sample;
    struct stack first = {0};
    size_t samples = 0, depth = 0;
    FOR_EACH_RECORD (sample, channel, GS_REC_SAMPLE) {
        if (sample->thread != thread || !sample->python)
            continue;
        struct stack stack = {.python = parse_python_frames(channel, sample->python)};
        if (!samples++) {
            first = stack_copy(&stack);
            depth = first.python.count;
        }
        depth = shared_depth(&first.python, &stack.python, depth);
        stack_free(&stack);
    }
    char *function =
        samples >= SAMPLES_OF_A_BUSY_THREAD && depth
            ? python_function(&(struct frames){first.python.items + first.python.count - depth, depth})
            : NULL;
    stack_free(&first);
    return function;
}

/* A hang is identified by the threads that keep running; or, if none does, by those that wait for something
 * other than a join. */
static void add_hung_threads(struct failed_run *run, struct strings *places) {
    struct wait_graph graph = wait_graph_for_signature(run);
    const struct waiter *end = graph.waiters + graph.count;
    for (const struct waiter *waiter = graph.waiters; waiter < end; waiter++)
        add_place(places, looping_function(run->channel, waiter->dump->thread));
    bool some_run = places->count > 0;
    for (const struct waiter *waiter = graph.waiters; waiter < end && !some_run; waiter++) {
        if (waiter->kind == GS_WAIT_JOIN)
            continue;
        struct stack stack = stack_of_dump(run->symbols, waiter->dump);
        add_place(places, stack.python.count
                              ? python_function(&stack.python)
                              : native_function(run, waiter->dump->head.process, &stack.native));
        stack_free(&stack);
    }
    wait_graph_free(&graph);
}

/* The interpreter can trip over a freed object anywhere, but an extension does so where its bug is. */
static bool faulted_in_own_code(const struct failed_run *run) {
    const struct frames *native = &run->stack.native;
    return run->failure->signal && native->count && native->items->own;
}

char *fingerprint_of(struct failed_run *run) {
    const struct finding *finding = &run->finding;
    unsigned process = run->failure->head.process;
    const char *assertion = finding->kind == GS_FAIL_CRASH && finding->last_words
                                ? strstr(finding->last_words, "Assertion ")
                                : NULL;
    struct strings places = {0};
    if (finding->kind == GS_FAIL_EXCEPTION || finding->kind == GS_FAIL_CRASH)
        add_place(&places, assertion ? copy_text(assertion) : place_of_stack(run, process, &run->stack));
    else if (finding->kind == GS_FAIL_NO_GIL ||
             (finding->kind == GS_FAIL_USE_AFTER_FREE && faulted_in_own_code(run)))
        add_place(&places, native_function(run, process, &run->stack.native));
    else if (finding->kind == GS_FAIL_DEADLOCK)
        add_waiters(run, &places);
    else if (finding->kind == GS_FAIL_HANG)
        add_hung_threads(run, &places);
    strings_sort(&places);
    AUTO_FREE char *all = strings_join(&places, "\n");
    strings_free(&places);
    return format("%s@%06x", finding->signature,
                  (uint32_t)gs_mix(gs_hash_text(finding->signature), gs_hash_text(all)) >> 8);
}

/* The log's reader and the wait-for graph, on logs made by hand. */
#include "analysis/story/waits.h"
#include "unit.h"

#include <stdlib.h>
#include <string.h>

static struct gs_channel *new_channel(void) {
    struct gs_channel *channel = allocate(sizeof *channel);
    channel->log_size = GS_LOG_START;
    return channel;
}

static void *add(struct gs_channel *channel, enum gs_record_type type, size_t size) {
    struct gs_record *record = (struct gs_record *)(channel->log + channel->log_size);
    *record = (struct gs_record){.size = size, .type = type};
    channel->log_size += size;
    return record;
}

static void add_waiter(struct gs_channel *channel, uint32_t thread, uint32_t owner, bool timed) {
    struct gs_dump_record *dump = add(channel, GS_REC_DUMP, sizeof *dump);
    dump->thread = thread;
    dump->wait = owner ? GS_WAIT_MUTEX : GS_WAIT_NONE;
    dump->owner = owner;
    dump->timed = timed;
}

static size_t culprits_in(const struct gs_channel *channel) {
    struct outcome outcome = {.channel = channel, .ending = ENDED_TIMEOUT};
    struct gs_failure_record failure = {.kind = GS_FAIL_HANG};
    struct wait_graph graph =
        wait_graph_build(&(struct failed_run){.outcome = &outcome, .channel = channel, .failure = &failure});
    size_t culprits = graph.culprits;
    wait_graph_free(&graph);
    return culprits;
}

/* Threads 1 to `ring` wait in a circle, and the others for any thread before them. */
TEST(a_cycle_is_found_whole_and_a_timeout_or_a_runner_breaks_it) {
    enum { WHOLE, ONE_TIMED, ONE_RUNNING, SHAPES };
    for (uint64_t seed = 0; seed < 300; seed++) {
        struct gs_channel *channel = new_channel();
        uint32_t ring = 2 + seed % 7, odd_one = 1 + gs_mix(seed, 0) % ring, shape = seed % SHAPES;
        for (uint32_t thread = ring + 5; thread > ring; thread--)
            add_waiter(channel, thread, 1 + gs_mix(seed, thread) % (thread - 1), false);
        for (uint32_t thread = 1; thread <= ring; thread++)
            add_waiter(channel, thread, thread == odd_one && shape == ONE_RUNNING ? 0 : thread % ring + 1,
                       thread == odd_one && shape == ONE_TIMED);
        assert_int_equal(culprits_in(channel), shape == WHOLE ? ring : 0);
        free(channel);
    }
}

TEST(a_record_of_any_type_that_claims_no_size_ends_the_log) {
    for (unsigned type = 0; type < GS_REC_TYPES; type++) {
        struct gs_channel *channel = new_channel();
        ((struct gs_record *)add(channel, type, 1024))->size = 0;
        assert_null(log_next(channel, NULL, type));
        free(channel);
    }
}

TEST(a_scribbled_log_yields_only_records_inside_it) {
    size_t seen = 0;
    for (uint64_t seed = 0; seed < 500; seed++) {
        struct gs_channel *channel = new_channel();
        for (uint32_t thread = 1; thread <= 4; thread++)
            add_waiter(channel, thread, 0, false);
        for (uint64_t i = 0; i < 40; i++)
            channel->log[gs_mix(seed, i) % channel->log_size] = gs_mix(i, seed);
        const struct gs_dump_record *dump;
        FOR_EACH_RECORD (dump, channel, GS_REC_DUMP) {
            assert_true(dump->stack + dump->stack_size <= channel->log + channel->log_size);
            assert_in_range(dump->wait, 0, GS_WAIT_KIND_COUNT - 1);
            assert_string_equal(log_text(channel, dump->python), "");
            seen++;
        }
        free(channel);
    }
    assert_true(seen > 0);
}

TEST(a_childs_crash_explains_the_deadlock_that_follows_it) {
    struct gs_channel *channel = new_channel();
    struct gs_failure_record *crash = add(channel, GS_REC_FAILURE, sizeof *crash);
    struct gs_failure_record *deadlock = add(channel, GS_REC_FAILURE, sizeof *deadlock);
    crash->kind = GS_FAIL_CRASH;
    crash->provisional = crash->head.process = 1;
    deadlock->kind = GS_FAIL_DEADLOCK;
    assert_false(outcome_failed(&(struct outcome){.channel = channel}));
    assert_ptr_equal(log_failure(&(struct outcome){.channel = channel, .ending = ENDED_STUCK}), crash);
    free(channel);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cycle_is_found_whole_and_a_timeout_or_a_runner_breaks_it),
        cmocka_unit_test(a_record_of_any_type_that_claims_no_size_ends_the_log),
        cmocka_unit_test(a_scribbled_log_yields_only_records_inside_it),
        cmocka_unit_test(a_childs_crash_explains_the_deadlock_that_follows_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

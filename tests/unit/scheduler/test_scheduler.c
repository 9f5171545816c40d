/* The scheduler's promises: first on fixed programs, and then as properties of programs drawn from seeds. */
#include "../unit.h"
#include "rig.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SEEDS 40
#define THREADS 4
#define OPERATIONS 60 /* of each thread of a drawn program */
#define QUANTUM (5 * GS_MILLISECOND)

static const struct gs_plan unstressed = {.calibrate = true};
static uint64_t program_seed;
static struct lock locks[3];

static struct gs_plan stressed(uint64_t seed) {
    return (struct gs_plan){.seed = gs_mix(seed, 0),
                            .strategy = GS_STRATEGY_STARVE + seed % (GS_STRATEGY_STEER - GS_STRATEGY_STARVE)};
}

static void assert_order(const char *threads) {
    char seen[64] = "";
    for (size_t i = 0; i < journal->count && i + 1 < sizeof seen; i++)
        seen[i] = (char)('0' + journal->entries[i].thread);
    assert_string_equal(seen, threads);
}

static void count_to_three(void) {
    for (uint32_t i = 0; i < 3; i++) {
        write_down(i);
        pass_point(i);
    }
}

static void two_counters(void) {
    start_thread(count_to_three);
    start_thread(count_to_three);
    count_to_three();
    join_all();
}

TEST(by_default_a_thread_runs_until_it_blocks_and_then_the_oldest_does) {
    assert_int_equal(run(two_counters, unstressed, NULL, 0), 0);
    assert_order("000111222");
    assert_int_equal(channel->made_count, 0);
}

TEST(an_override_switches_or_stalls_at_its_event) {
    struct gs_override override = {gs_thread_id("0"), GS_EV_TICK, GS_SWITCH, .count = 2,
                                   .argument = gs_thread_id("0.2")};
    assert_int_equal(run(two_counters, (struct gs_plan){0}, &override, 1), 0);
    assert_order("002221110");
    override =
        (struct gs_override){gs_thread_id("0.1"), GS_EV_TICK, GS_STALL, .count = 1, .argument = QUANTUM};
    assert_int_equal(run(two_counters, (struct gs_plan){0}, &override, 1), 0);
    assert_order("000122211");
    assert_true(journal->entries[7].time - journal->entries[3].time >= QUANTUM);
}

static const struct gs_record *interrupted_record;
static void *closed_page;

static void on_fault_in_the_log(int signal) {
    (void)signal;
    mprotect(closed_page, getpagesize(), PROT_READ | PROT_WRITE);
    write_down(gs_log_puts_off_nudge());
}

static void on_late_nudge(int signal) {
    (void)signal;
    write_down(!gs_log_puts_off_nudge() && interrupted_record->type == GS_REC_TEXT);
}

/* A page that cannot be written brings a signal just after the record's room has been taken. */
static void add_an_interrupted_record(void) {
    size_t page = getpagesize();
    unsigned char *end = channel->log + channel->log_size;
    interrupted_record = (const void *)end;
    closed_page = end + page - (uintptr_t)end % page;
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault_in_the_log}, NULL);
    sigaction(GS_NUDGE_SIGNAL, &(struct sigaction){.sa_handler = on_late_nudge}, NULL);
    mprotect(closed_page, page, PROT_NONE);
    gs_log_add(GS_REC_TEXT, 2 * page);
    gs_log_add(GS_REC_TEXT, page);
}

TEST(a_nudge_waits_until_a_record_has_its_head) {
    assert_int_equal(run(add_an_interrupted_record, unstressed, NULL, 0), 0);
    assert_int_equal(journal->count, 2);
    assert_true(journal->entries[0].value && journal->entries[1].value);
}

static void sleep_by_number(void) {
    sleep_for(3600 * GS_SECOND / thread_number());
    write_down(gs_clock.now - gs_clock.run_start);
}

static void three_sleepers(void) {
    for (int i = 0; i < 3; i++)
        start_thread(sleep_by_number);
    join_all();
}

TEST(time_jumps_to_each_deadline_in_turn) {
    assert_int_equal(run(three_sleepers, unstressed, NULL, 0), 0);
    assert_order("321");
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(journal->entries[i].value / GS_SECOND, 3600 / (3 - i));
}

static void lock_in_own_order(void) {
    struct lock *first = &locks[thread_number() % 2], *second = &locks[1 - thread_number() % 2];
    lock(first);
    lock(second);
    unlock(second);
    unlock(first);
}

static void opposite_orders(void) {
    start_thread(lock_in_own_order);
    start_thread(lock_in_own_order);
    join_all();
}

TEST(every_strategy_finds_an_inversion_that_the_default_schedule_misses) {
    assert_int_equal(run(opposite_orders, unstressed, NULL, 0), 0);
    for (unsigned strategy = GS_STRATEGY_STARVE; strategy < GS_STRATEGY_STEER; strategy++) {
        int status = 0;
        for (uint64_t seed = 0; seed < 500 && !status; seed++)
            status = run(opposite_orders, (struct gs_plan){.seed = gs_mix(seed, 1), .strategy = strategy},
                         NULL, 0);
        assert_int_equal(status, DEADLOCKED);
    }
}

static void make_runnable_twice(void) {
    start_thread(count_to_three);
    gs_make_runnable(gs_thread_by_id(gs_thread_id("0.1")));
}

TEST(a_broken_invariant_is_not_the_programs_failure) {
    assert_int_equal(run(make_runnable_twice, unstressed, NULL, 0), 125);
    assert_non_null(strstr(channel->refusal, "gilstress has a bug"));
}

/* Each thread mixes points, sleeps and critical sections, and writes down a count that they all share. */
static void drawn_operations(void) {
    static uint64_t shared;
    for (uint32_t i = 0; i < OPERATIONS; i++) {
        uint64_t draw = gs_mix(gs_mix(program_seed, thread_number()), i);
        struct lock *chosen = &locks[(draw >> 8) % GS_LENGTH(locks)];
        if (draw % 8 == 0)
            sleep_for((draw >> 16) % (2 * QUANTUM));
        if (draw % 8 < 3)
            lock(chosen);
        pass_point((draw >> 32) % 16);
        write_down(shared = gs_mix(shared, thread_number()));
        if (draw % 8 < 3)
            unlock(chosen);
    }
}

static void drawn_program(void) {
    for (int i = 0; i < THREADS; i++)
        start_thread(drawn_operations);
    join_all();
}

static void run_drawn_program(uint64_t seed) {
    program_seed = seed;
    assert_int_equal(run(drawn_program, unstressed, NULL, 0), 0);
    assert_int_equal(run(drawn_program, stressed(seed), NULL, 0), 0);
    assert_int_equal(journal->count, THREADS * OPERATIONS);
}

TEST(a_schedule_replays_to_the_same_log) {
    static struct journal first;
    unsigned forced = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        run_drawn_program(seed);
        first = *journal;
        uint32_t overrides = channel->made_count;
        forced += overrides > 0;
        assert_int_equal(run(drawn_program, (struct gs_plan){0}, channel->made, overrides), 0);
        assert_int_equal(channel->tally.matched, overrides);
        assert_memory_equal(journal->entries, first.entries, first.count * sizeof *first.entries);
    }
    assert_true(forced > SEEDS / 2);
}

TEST(time_never_goes_back_and_stalls_keep_to_their_budget) {
    for (uint64_t seed = SEEDS; seed < 2 * SEEDS; seed++) {
        uint64_t stalled = 0;
        run_drawn_program(seed);
        for (size_t i = 1; i < journal->count; i++)
            assert_true(journal->entries[i].time >= journal->entries[i - 1].time);
        for (uint32_t i = 0; i < channel->made_count; i++)
            stalled += channel->made[i].action == GS_STALL ? channel->made[i].argument : 0;
        assert_true(stalled <= MAX_STALL);
    }
}

/* No thread ever blocks or repeats a site, so only fairness gives the others a turn. */
static void work_until_all_have_begun(void) {
    static volatile unsigned begun;
    write_down(gs_clock.now - gs_clock.run_start);
    begun++;
    for (uint32_t site = 0; begun <= THREADS; site++)
        pass_point(site);
}

static void greedy_threads(void) {
    for (int i = 0; i < THREADS; i++)
        start_thread(work_until_all_have_begun);
    work_until_all_have_begun();
    join_all();
}

TEST(no_runnable_thread_starves) {
    assert_int_equal(run(greedy_threads, (struct gs_plan){0}, NULL, 0), 0);
    assert_true(journal->entries[THREADS].value <= (THREADS + 1) * QUANTUM);
    for (uint64_t seed = 0; seed < SEEDS / 2; seed++) {
        assert_int_equal(run(greedy_threads, stressed(seed), NULL, 0), 0);
        assert_int_equal(journal->count, THREADS + 1);
        /* At worst each start waits for a round of all the threads before it, and for all stalls. */
        assert_true(journal->entries[THREADS].value <= QUANTUM * THREADS * (THREADS + 1) + MAX_STALL);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(by_default_a_thread_runs_until_it_blocks_and_then_the_oldest_does),
        cmocka_unit_test(an_override_switches_or_stalls_at_its_event),
        cmocka_unit_test(a_nudge_waits_until_a_record_has_its_head),
        cmocka_unit_test(time_jumps_to_each_deadline_in_turn),
        cmocka_unit_test(every_strategy_finds_an_inversion_that_the_default_schedule_misses),
        cmocka_unit_test(a_broken_invariant_is_not_the_programs_failure),
        cmocka_unit_test(a_schedule_replays_to_the_same_log),
        cmocka_unit_test(time_never_goes_back_and_stalls_keep_to_their_budget),
        cmocka_unit_test(no_runnable_thread_starves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
